"""A counterexample as VNN-LIB 2.0 writes it: a value for each tensor that the query declares."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from starverify.errors import InputError
from starverify.formats.output_files import TENSOR, check_outputs, replacing
from starverify.graph.property import DeclaredTensor, Property
from starverify.verification.result import Counterexample


def variables_of(unsafe: Property) -> Sequence[DeclaredTensor]:
    """The query's tensors. Those of VNN-LIB 1.0 are scalars."""
    return unsafe.tensors or [
        DeclaredTensor(f"{letter}_{position}", "Real", (), letter == "Y", position)
        for letter, size in (("X", unsafe.input_size), ("Y", unsafe.output_size))
        for position in range(size)
    ]


def assignment_lines(tensors: Iterable[DeclaredTensor], found: Counterexample) -> Iterator[str]:
    for tensor in tensors:
        yield f"{tensor.name} {tensor.element_type} [{','.join(map(str, tensor.shape))}]"
        yield from map(str, _values(tensor, found))


def prepare_folder(folder: Path, tensors: Iterable[DeclaredTensor], inputs: Sequence[Path]) -> None:
    """Make the folder, or raise InputError if some tensor's file could not be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError.in_file(folder, f"cannot be made a folder: {error.strerror}") from None
    for tensor in tensors:
        check_outputs([(_file(folder, tensor), TENSOR)], inputs)


def serialise(folder: Path, tensors: Iterable[DeclaredTensor], found: Counterexample) -> None:
    """Write an ONNX TensorProto for each tensor. That of a real tensor holds float64."""
    import numpy as np
    from onnx.numpy_helper import from_array

    for tensor in tensors:
        kind = "float64" if tensor.standard_type == "real" else tensor.standard_type
        array = np.array(_values(tensor, found), kind).reshape(tensor.shape)
        with replacing(_file(folder, tensor), TENSOR) as file:
            file.write(from_array(array, tensor.name).SerializeToString())


def _file(folder: Path, tensor: DeclaredTensor) -> Path:
    return folder / f"{tensor.name}.pb"


def _values(tensor: DeclaredTensor, found: Counterexample) -> Sequence[float]:
    flat = found.output if tensor.is_output else found.input
    return flat[tensor.start : tensor.positions.stop]
