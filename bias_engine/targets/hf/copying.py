"""The copy of a model in memory that is run, so that the user's own is never changed, even for a moment."""

import copy
from typing import Any

import torch

from bias_engine.core.model import ModelInfo
from bias_engine.targets.hf.identifying import identify, tensors_of, transformer_of
from bias_engine.targets.inspection import SPREAD
from bias_engine.targets.memory import Holding, changed, held

MOST_BYTES_COPIED = 2**31
"""A larger model lends its weights to the copy, where they already have the planned precision and device."""


class Copier:
    def __init__(self, info: ModelInfo) -> None:
        self.holding = holding = held(info)
        self._info, model = info, transformer_of(holding.root)
        self._tensors: dict[int, Any] = {}
        self._lent: list[tuple[Any, int]] = []
        own = {id(tensor): tensor for _, tensor in tensors_of(holding.root)}
        lends = sum(tensor.nbytes for tensor in own.values()) > MOST_BYTES_COPIED
        dtype = getattr(torch, info.dtype)
        # A model in 16 bits keeps some tensors in float32, such as its rotary frequencies.
        casts = not info.quantisation and (dtype == torch.float32 or dtype != model.dtype)
        with torch.inference_mode(False), torch.no_grad():
            for key, tensor in own.items():
                is_weight = isinstance(tensor, torch.nn.Parameter)
                if info.quantisation and type(tensor) not in (torch.Tensor, torch.nn.Parameter):
                    self._tensors[key] = tensor  # packed, with state of its own
                    continue
                cast = casts and tensor.is_floating_point() and (is_weight or dtype == torch.float32)
                new = tensor.detach().to(
                    device=tensor.device if info.device == SPREAD else info.device,
                    dtype=dtype if cast else tensor.dtype,
                    copy=not lends or tensor.is_inference(),
                )
                if new.data_ptr() == tensor.data_ptr() and not tensor.is_inference():
                    self._lent.append((tensor, tensor._version))
                self._tensors[key] = torch.nn.Parameter(new, new.is_floating_point()) if is_weight else new
        if identify(holding).revision != info.revision:
            raise changed(info)

    def check_unchanged(self) -> None:
        """A training step in another thread would change lent weights in the middle of a run."""
        if any(tensor._version != version for tensor, version in self._lent):
            raise changed(self._info)

    def copy(self) -> Holding:
        """As if it had just been loaded. All copies share their tensors, and have their own layers."""
        same, original = dict(self._tensors), self.holding.root
        for module in original.modules():
            for name, value in vars(module).items():
                if name.endswith("_hooks") and isinstance(value, dict):
                    same |= {id(hook): hook for hook in value.values()}  # one may be a trainer's method
                elif isinstance(value, torch.Tensor):
                    same.setdefault(id(value), value.detach())
                elif name == "model_card_data":
                    same[id(value)] = value
        root, tokenizer = copy.deepcopy((original, self.holding.tokenizer), same)
        for module in root.modules():
            if forward := vars(module).pop("_original_forward", None):  # from before accelerate's autocast
                module.forward = forward
        model = transformer_of(root.eval())
        for config in {id(each.config): each.config for each in model.modules() if hasattr(each, "config")}.values():
            vars(config).update(return_dict=True, _output_attentions=False, output_hidden_states=False)
        if model.config._attn_implementation not in ("sdpa", "eager"):  # others ignore a mask of our own
            model.set_attn_implementation("sdpa" if model._supports_sdpa else "eager")
        vars(model)["runs_own_code"] = bool(self._info.held and self._info.held.own_code)
        return Holding(root, tokenizer)
