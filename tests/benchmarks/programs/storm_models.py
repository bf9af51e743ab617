"""Storm and PAYNT on models in the PRISM language. Arguments: pig GOAL, solitaire GOAL, or walk TOP."""

import sys
import tempfile
from pathlib import Path

import stormpy

name, size = sys.argv[1], int(sys.argv[2])


def roll(own, lose):
    """A 1 loses the turn's points. Reaching the goal sets the score to it."""
    gains = (
        f"1/6:({own}'={own}+t+{face}>={size}?{size}:{own})&(t'={own}+t+{face}>={size}?0:t+{face})"
        for face in range(2, 7)
    )
    return " + ".join([f"1/6:(t'=0){lose}", *gains])


PIG = f"""smg
player first [roll0], [hold0], [over] endplayer
player second [roll1], [hold1] endplayer
formula going = a<{size} & b<{size};
module pig
  p: [0..1]; a: [0..{size}]; b: [0..{size}]; t: [0..{size}];
  [roll0] going & p=0 -> {roll("a", "&(p'=1)")};
  [roll1] going & p=1 -> {roll("b", "&(p'=0)")};
  [hold0] going & p=0 & t>0 -> (a'=a+t)&(t'=0)&(p'=1);
  [hold1] going & p=1 & t>0 -> (b'=b+t)&(t'=0)&(p'=0);
  [over] !going -> true;
endmodule
label "goal" = a={size};
"""
SOLITAIRE = f"""mdp
module pig
  a: [0..{size}]; t: [0..{size}];
  [roll] a<{size} -> {roll("a", "")};
  [hold] a<{size} & t>0 -> (a'=a+t)&(t'=0);
  [over] a={size} -> true;
endmodule
rewards [roll] t=0: 1; endrewards
label "goal" = a={size};
"""
WALK = f"""dtmc
module walk
  x: [0..{size}] init {size // 4};
  [] x>0 & x<{size} -> 1/2:(x'=x-1) + 1/2:(x'=x+1);
  [] x=0 | x={size} -> true;
endmodule
label "goal" = x={size};
"""
text, question = {
    "pig": (PIG, '<<0>> Pmax=? [F "goal"]'),
    "solitaire": (SOLITAIRE, 'Rmin=? [F "goal"]'),
    "walk": (WALK, 'P=? [F "goal"]'),
}[name]
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "model.prism").write_text(text)
    program = stormpy.parse_prism_program(f"{folder}/model.prism")
properties = stormpy.parse_properties(question, program)
if name == "pig":
    import payntbind

    model = stormpy.build_model(program, properties)
    result = payntbind.synthesis.model_check_smg(
        model,
        properties[0].get_raw_formula(),
        only_initial_states=False,
        set_produce_schedulers=True,
        env=stormpy.Environment(),
    )
    print(result.get_value(model.initial_states[0]))
else:
    model = stormpy.build_model[stormpy.Rational](program, properties)
    print(str(stormpy.model_checking(model, properties[0])[model.initial_states[0]]).split()[0])
