"""The functions of whole numbers that rules may call. Each is exact at any size.

A rule's source includes the text of those that it calls, so they use only `isqrt`, built-ins and each other.
"""

from collections.abc import Iterable, Sequence
from math import isqrt


def lowest_bit(n: int) -> int:
    return n & -n


def twos(n: int) -> int:
    return (n & -n).bit_length() - 1 if n else 0


def odd_part(n: int) -> int:
    return n // (n & -n) if n else 0


def times_golden_ratio(n: int) -> int:
    return (n + isqrt(5 * n * n)) // 2 if n >= 0 else (n - isqrt(5 * n * n) - 1) // 2


def is_below_golden_ratio(a: int, b: int) -> bool:
    return a <= times_golden_ratio(b) if b else a < 0


def is_power(n: int, base: int) -> bool:
    while n > 1 and n % base == 0:
        n //= base
    return n == 1


def is_square(n: int) -> bool:
    return n >= 0 and isqrt(n) ** 2 == n


def is_triangular(n: int) -> bool:
    return is_square(8 * n + 1)


def is_fibonacci(n: int) -> bool:
    return n >= 0 and (is_square(5 * n * n + 4) or is_square(5 * n * n - 4))


def least_zeckendorf_term(n: int) -> int:
    terms = [1, 2]
    while terms[-1] < n:
        terms.append(terms[-1] + terms[-2])
    while n > 0 and n != terms[-1]:
        n %= terms.pop()
    return n


def is_lower_wythoff(n: int) -> bool:
    return n > 0 and times_golden_ratio(times_golden_ratio(n + 1) - n - 1) == n


def is_prime(n: int) -> bool:
    if n > 10**7:
        from sympy import isprime

        return bool(isprime(n))
    return n > 1 and all(n % k for k in range(2, isqrt(n) + 1))


def prime_factors(n: int) -> list[int]:
    if n > 10**7:
        from sympy import factorint

        return list(factorint(n, multiple=True))
    found, k = [], 2
    while k * k <= n:
        if n % k:
            k += 1
        else:
            found.append(k)
            n //= k
    return [*found, n] if n > 1 else found


def count_factors(n: int) -> int:
    return len(prime_factors(n))


def count_primes(n: int) -> int:
    return len(set(prime_factors(n)))


def xor(numbers: Iterable[int]) -> int:
    total = 0
    for number in numbers:
        total ^= number
    return total


def is_balanced(heaps: Sequence[int], modulus: int) -> bool:
    places = range(max(heaps, default=0).bit_length())
    return all(sum(heap >> place & 1 for heap in heaps) % modulus == 0 for place in places)
