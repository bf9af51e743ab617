"""Storm's parametric engine on gambler's ruin. Arguments: TOP START. It prints its formula's value at p = 3/5."""

import sys
import tempfile
from pathlib import Path

import stormpy

top, start = map(int, sys.argv[1:])
MODEL = f"""dtmc
const double p;
module ruin
  x: [0..{top}] init {start};
  [] x>0 & x<{top} -> p:(x'=x+1) + (1-p):(x'=x-1);
  [] x=0 | x={top} -> true;
endmodule
label "goal" = x={top};
"""
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "model.prism").write_text(MODEL)
    program = stormpy.parse_prism_program(f"{folder}/model.prism")
properties = stormpy.parse_properties('P=? [F "goal"]', program)
model = stormpy.build_model[stormpy.RationalFunction](program, properties)
formula = stormpy.model_checking(model, properties[0], only_initial_states=True)[model.initial_states[0]]
(p,) = model.collect_probability_parameters()
print(formula.evaluate({p: stormpy.RationalFunctionCoefficient("3/5")}))
