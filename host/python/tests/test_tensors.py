import gc
import operator
import threading
import weakref

import ml_dtypes
import numpy as np
import pytest

TYPES = "float64 float32 float16 int64 int32 int16 int8 uint64 uint32 uint16 uint8 bool complex64"


def address(array):
    return array.__array_interface__["data"][0]


@pytest.mark.parametrize("dtype", [*TYPES.split(), ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_type_goes_there_and_back(host, dtype, shape):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    tensor = host.tensor(array, device="cpu:0")
    assert tensor.shape == shape
    np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
    if dtype is not ml_dtypes.bfloat16:
        returned = np.from_dlpack(host.from_dlpack(array))
        np.testing.assert_array_equal(returned, array, strict=True)


def test_a_tensor_is_a_copy_of_any_layout(host):
    array = np.arange(6, dtype=">i4").reshape(2, 3)
    tensor = host.tensor(array.T)
    array[0, 0] = 9
    assert (tensor.dtype, tensor.tolist()) == ("i32", [[0, 3], [1, 4], [2, 5]])
    assert host.tensor([1], dtype="i8").dtype == "i8"
    for wrong in [["text"], [object()], [1j]]:
        with pytest.raises(TypeError):
            host.tensor(wrong)


def test_dlpack_shares_memory_both_ways_and_exports_are_read_only(host):
    array = np.arange(1000.0)
    alive, place, tensor = weakref.ref(array), address(array), host.from_dlpack(array)
    exported = np.from_dlpack(tensor)
    assert address(exported) == address(tensor.numpy()) == place
    assert not exported.flags.writeable and not tensor.numpy().flags.writeable
    tensor.__dlpack__(max_version=(1, 0))
    del array, tensor
    assert alive() is not None and exported[999] == 999
    del exported
    gc.collect()
    assert alive() is None

    result = -host.tensor(np.ones(1000), "logging")
    assert address(np.from_dlpack(result)) == address(np.asarray(result))
    for copy in [np.from_dlpack(result, copy=True), np.array(result)]:
        copy[0] = 5
    assert result.numpy()[0] == -1


def test_what_cannot_be_shared_is_copied_or_refused(host, library):
    class Old:
        def __init__(self, array):
            self.__dlpack__ = lambda: array.__dlpack__()

    original = host.tensor([1.0, 2.0, 3.0], dtype="f32")
    copy = host.from_dlpack(Old(original))
    assert copy.tolist() == [1, 2, 3] and address(copy.numpy()) != address(original.numpy())
    host.load(library("matmul"))
    elsewhere = original.to("matmul")
    assert np.from_dlpack(elsewhere).tolist() == elsewhere.tolist() == [1, 2, 3]
    with pytest.raises(BufferError):
        np.from_dlpack(elsewhere, copy=False)
    with pytest.raises(BufferError, match="not contiguous"):
        host.from_dlpack(np.ones((2, 3)).T)
    with pytest.raises(BufferError, match="element type"):
        host.from_dlpack(np.ones(2, np.complex128))


@pytest.mark.parametrize("name", "add sub mul truediv pow lt le gt ge eq ne".split())
def test_operators_agree_with_numpy(host, name):
    function = getattr(operator, name)
    a, b = np.float32([[1, 2, np.nan]]), np.float32([[2], [3]])
    for operands in [(a, b), (a, 2), (2.5, a)]:
        ours = function(*(host.tensor(x) if np.ndim(x) else x for x in operands))
        np.testing.assert_allclose(ours.numpy(), function(*operands), rtol=1e-6, strict=True)


def test_other_operators_and_conversions(host):
    a = host.tensor([-1, 2])
    assert (int(a @ a), abs(a).tolist(), (-a).tolist()) == (5, [1, 2], [1, -2])
    assert (
        float(host.tensor(2.5)) == 2.5
        and not host.tensor(0)
        and (host.tensor(1j, dtype="complex64") * 1j).item() == -1
    )
    assert repr(a) == "<plugdock.Tensor i64[2] on cpu:0>"
    for kind, wrong in [
        (TypeError, lambda: a / a),
        (TypeError, lambda: a + 0.5),
        (TypeError, lambda: a + "1"),
        (TypeError, lambda: np.ones(2) + a),
        (OverflowError, lambda: host.tensor([1], dtype="u8") + 256),
        (OverflowError, lambda: host.tensor([1], dtype="f16") * 100_000),
        (TypeError, lambda: a == np.float32(1)),
        (ValueError, lambda: bool(a)),
    ]:
        with pytest.raises(kind):
            wrong()


def test_ops_take_attributes_and_raise_built_in_errors(host):
    a = host.tensor([[1, 2], [3, 4]], dtype=np.float32)
    assert host.op("Gemm", a, a, transB=True, alpha=0.5).tolist() == [[2.5, 5.5], [5.5, 12.5]]
    assert host.op("ReduceSum", a, axes=(np.int64(0),), keepdims=0).tolist() == [4, 6]
    assert [host.op("Cast", a, to=to).dtype for to in ("u8", "int16", np.float64, bool)] == [
        "u8",
        "i16",
        "f64",
        "bool",
    ]
    assert (
        host.op("ConstantOfShape", shape=[2], dtype="u64", value=2**64 - 1).tolist()
        == [2**64 - 1] * 2
    )
    assert len(host.op("LayerNormalization", a, host.tensor(1, dtype="f32"))) == 3
    for kind, words, wrong in [
        (ValueError, "Add", lambda: host.op("Add", a, host.tensor([1]))),
        (IndexError, "index 2", lambda: host.op("Gather", a, host.tensor(2))),
        (MemoryError, "Expand", lambda: host.op("Expand", a, shape=[1 << 50, 2, 2])),
        (ValueError, "MatMul", lambda: host.op("Matmul", a, a)),
        (TypeError, "Host.tensor", lambda: host.op("Neg", [1])),
        (TypeError, "`axis`", lambda: host.op("Softmax", a, axis=None)),
        (ValueError, "nowhere", lambda: a.to("nowhere")),
    ]:
        with pytest.raises(kind, match=words):
            wrong()


def test_scopes_nest_and_belong_to_their_thread(host):
    a, places = host.tensor([1.0]), []
    with host.device("logging") as logging:
        thread = threading.Thread(target=lambda: places.append((a + a).device.name))
        thread.start()
        thread.join()
        with host.device("cpu"):
            places.append((a + a).device.name)
        assert (a + a).device == host.tensor(1).device == host.device() == logging
        places.append(host.op("Neg", a, device="cpu").device.name)
    assert [*places, (a + a).device.name] == ["cpu:0"] * 4
    assert logging.counters()["ops"] == 1


def test_a_tensor_streams_from_a_file(host):
    host.write("a", b"?" + np.arange(6, dtype=np.int16).tobytes())
    assert host.load_tensor("a", "i16", (2, 3), offset=1).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert host.device().memory_stats()["in_use"] == 0
    with pytest.raises(OSError, match="only 12"):
        host.load_tensor("a", "i16", (7,), offset=1)
