"""The paper's experiments. Like the stages, these load, call and save; `evaluation.baselines` holds the methods.

`comparison` measures every method on one trained work folder. `reproduction` trains what the paper's tables need, and
calls it. All costly work is a `Step`, which is stored and never done twice.
"""
