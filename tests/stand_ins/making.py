"""Makes test-only nodes and random weights."""

import torch

NODE_CLASS_MAPPINGS = {}


def node(returns, **inputs):
    def register(function):
        NODE_CLASS_MAPPINGS[function.__name__] = type(
            function.__name__,
            (),
            {
                "INPUT_TYPES": staticmethod(
                    lambda: {"required": {k: (v,) for k, v in inputs.items()}}
                ),
                "RETURN_TYPES": returns,
                "OUTPUT_NODE": not returns,
                "FUNCTION": "run",
                "run": staticmethod(function),
            },
        )

    return register


def randomised(module):
    random = torch.Generator().manual_seed(0)
    state = {}
    for name, value in module.state_dict().items():
        is_gain = name.endswith("gamma") or ("norm" in name and name.endswith("weight"))
        spread = value[0].numel() ** -0.5 if value.ndim > 1 else 0.02
        state[name] = is_gain + spread * torch.randn(value.shape, generator=random) * (not is_gain)
    return state
