"""A classifier as an ONNX file, in float32 or with int8 products, and running that file."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn

from unshortcut.core import files
from unshortcut.core.console import say
from unshortcut.core.errors import InputError, RunError
from unshortcut.models import hub
from unshortcut.models.classifier import Classifier
from unshortcut.models.encoded import Encoded, map_rows

FILE = "model.onnx"
_MOST_BYTES_IN_ONE_FILE = 2**30
# Small batches stay in the processor's cache.
_TOKENS_FOR_A_THREAD = 512


def check_installed() -> None:
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if not find_spec(name)]:
        raise InputError(f"ONNX and int8 need the `onnx` extra: pip install {' '.join(missing)}")


def write(classifier: Classifier, folder: Path, *, int8: bool) -> None:
    """The network, beside its config and its tokenizer or image processor."""
    if int8 and _weights_in(classifier.network, nn.Conv2d) > _weights_in(classifier.network, nn.Linear):
        raise InputError("int8 speeds up transformers, and this model is mostly convolutions. Use it in fp32.")
    say(f"Converting the model to ONNX{' in int8' if int8 else ''}.")
    hub.save(folder, classifier.config, classifier.preprocessor)
    is_large = 4 * classifier.network.num_parameters() > _MOST_BYTES_IN_ONE_FILE
    with _quiet():
        if not int8:
            _traced(classifier).save(folder / FILE, external_data=is_large)
            return
        with _rows_on_one_scale(classifier.network):
            _quantise(_traced(classifier), folder / FILE, is_large=is_large)


class Session(nn.Module):
    """What `write` wrote, run on the CPU by ONNX Runtime."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime

        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(folder / FILE, options, providers=["CPUExecutionProvider"])

    def logits(self, encoded: Encoded, title: str = "Predicting") -> np.ndarray:
        """Each thread takes rows of its own, which is faster than sharing every operation."""
        threads = torch.get_num_threads()

        def of_batch(batch: dict[str, Tensor]) -> Tensor:
            shares = zip(*(batch[each.name].chunk(threads) for each in self._session.get_inputs()), strict=True)
            return torch.cat(list(pool.map(self, shares)))

        with ThreadPoolExecutor(threads) as pool:
            flat = map_rows(self, encoded.flat, torch.device("cpu"), of_batch, title, _TOKENS_FOR_A_THREAD * threads)
        return encoded.by_row(flat)

    def forward(self, tensors: Sequence[Tensor]) -> Tensor:
        given = {each.name: tensor.numpy() for each, tensor in zip(self._session.get_inputs(), tensors, strict=True)}
        return torch.from_numpy(self._session.run(["logits"], given)[0])


class _Logits(nn.Module):
    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, tensors: list[Tensor]) -> Tensor:
        return self.network(**dict(zip(self.names, tensors, strict=True)))["logits"]


def _traced(classifier: Classifier) -> torch.onnx.ONNXProgram:
    batch = classifier.example_batch()
    free_axes = [{0: "rows", 1: "tokens"} if tensor.ndim == 2 else {0: "rows"} for tensor in batch.values()]
    try:
        program = torch.onnx.export(
            _Logits(classifier.network.cpu(), list(batch)).eval(),
            (list(batch.values()),),
            input_names=list(batch),
            output_names=["logits"],
            dynamic_shapes=(free_axes,),
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        cause = files.first_line(error.__cause__ or error)
        raise RunError(f"torch cannot convert a {type(classifier.network).__name__} to ONNX ({cause}).") from error
    assert program is not None
    return program


def _quantise(program: torch.onnx.ONNXProgram, file: Path, *, is_large: bool) -> None:
    from onnxruntime.quantization import quantize_dynamic

    # The quantiser transposes some weights, and would then trip over the shapes that were noted for them.
    for weight in program.model.graph.initializers.values():
        weight.shape = weight.type = None
    with TemporaryDirectory() as scratch:
        whole = Path(scratch, FILE)
        program.save(whole, external_data=is_large)
        # Weights of 7 bits, since with 8 the sums overflow on processors without VNNI.
        options = {"per_channel": True, "reduce_range": True, "use_external_data_format": is_large}
        quantize_dynamic(whole, file, op_types_to_quantize=["MatMul"], **options)


@contextmanager
def _rows_on_one_scale(network: nn.Module) -> Iterator[None]:
    """ONNX Runtime rounds a whole batch on one scale, which a few tokens stretch. This halves the error."""

    def forward(layer: nn.Linear, states: Tensor) -> Tensor:
        scale = states.abs().amax(dim=-1, keepdim=True).clamp(min=1e-6)
        product = nn.functional.linear(states / scale, layer.weight) * scale
        return product if layer.bias is None else product + layer.bias

    with ExitStack() as undo:
        for layer in network.modules():
            if type(layer) is nn.Linear:
                vars(layer)["forward"] = partial(forward, layer)
                undo.callback(vars(layer).pop, "forward")
        yield


def _weights_in(network: nn.Module, kind: type[nn.Module]) -> int:
    return sum(each.numel() for layer in network.modules() if isinstance(layer, kind) for each in layer.parameters())


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser give advice that is meant for us, and not for our users."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
