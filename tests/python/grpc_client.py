"""Talks to `plugdock serve` with Google's gRPC and protoc, well and badly. Prints its health."""

import queue
import random
import struct
import sys

import grpc
from grpc_tools import protoc

address, token, protos, *only_health = sys.argv[1:]
for name in ["devices", "isolation"]:
    assert protoc.main(["", f"-I{protos}", "--python_out=.", f"plugdock/v1/{name}.proto"]) == 0
sys.path.insert(0, ".")
from plugdock.v1 import devices_pb2 as pb  # noqa: E402

F32 = 2 | 32 << 8 | 1 << 16
Code = grpc.StatusCode
channel = grpc.insecure_channel(
    address, [("grpc.enable_http_proxy", 0), ("grpc.max_send_message_length", -1)]
)


class Session:
    def __init__(self, token=token, method="/plugdock.v1.Devices/Session"):
        self.requests = queue.Queue()
        metadata = [("authorization", f"Bearer {token}")] if token else []
        call = channel.stream_stream(method, response_deserializer=pb.Reply.FromString)
        self.replies = call(iter(self.requests.get, None), metadata=metadata, timeout=60)

    def ask(self, data=b"", released=(), **call):
        request = pb.Request(number=1, data=data, released=released, call=pb.DeviceCall(**call))
        self.requests.put(request.SerializeToString())
        received = b""
        while (reply := next(self.replies)).HasField("data"):
            received += reply.data
        return reply.failure if reply.HasField("failure") else received

    def ends_with(self, message):
        self.requests.put(message)
        try:
            raise AssertionError(f"it answered {next(self.replies)}")
        except grpc.RpcError as error:
            return error.code()

    def fails(self, code, **call):
        failure = self.ask(**call)
        assert getattr(failure, "code", None) == code.value[0], (call, failure)

    def with_a_square(self):
        """Device 1, tensor 2, op 3 and its result 4."""
        for call in [
            dict(result=1, open="cpu:0"),
            dict(subject=1, result=2, allocate=pb.Spec(dtype=F32, shape=[2])),
            dict(subject=2, write=0, data=struct.pack("<2f", 3, 4)),
            dict(subject=1, result=3, prepare=pb.Prepare(name="Mul", dtypes=[F32, F32])),
            dict(subject=3, result=4, execute=pb.Execute(inputs=[2, 2], capacity=1)),
        ]:
            assert self.ask(**call) == b"", call
        return self

    def still_works(self):
        assert self.ask(subject=4, read=pb.Range(len=8)) == struct.pack("<2f", 9, 16)


def strangers():
    listing = pb.Request(number=1, call=pb.DeviceCall(list_types={})).SerializeToString()
    assert Session(token=None).ends_with(listing) == Code.UNAUTHENTICATED
    assert Session(token="wrong").ends_with(listing) == Code.UNAUTHENTICATED
    # The service through which a worker loads plugins and reaches files.
    assert Session(method="/plugdock.v1.Lane/Run").ends_with(b"") == Code.UNIMPLEMENTED
    assert Session().ends_with(b"\xff" * 100) == Code.INTERNAL
    oversized = pb.Request(number=1, data=bytes(2 << 20)).SerializeToString()
    assert Session().ends_with(oversized) == Code.OUT_OF_RANGE


def neighbour():
    other = Session()
    other.fails(Code.NOT_FOUND, subject=4, read=pb.Range(len=8), released=[1, 2, 3, 4])
    other.fails(Code.NOT_FOUND, subject=2, write=0, data=bytes(8))
    other.fails(Code.PERMISSION_DENIED, result=1, open="/job:other/cpu")
    other.fails(Code.INVALID_ARGUMENT, result=1, open="/tmp/libplugin.so")


def nonsense(session):
    most = 2**64 - 1
    invalid = Code.INVALID_ARGUMENT
    for dtype, shape in [(0, [1]), (F32, [most, most]), (F32, [1] * 65)]:
        session.fails(invalid, subject=1, result=9, allocate=pb.Spec(dtype=dtype, shape=shape))
    session.fails(invalid, subject=1, result=2, allocate=pb.Spec(dtype=F32))
    session.fails(invalid, subject=3, result=9, execute=pb.Execute(inputs=[2], capacity=1))
    session.fails(invalid, subject=3, result=9, execute=pb.Execute(capacity=2**32 - 1))
    session.fails(invalid, subject=3, result=most, execute=pb.Execute(inputs=[2, 2], capacity=1))
    many = [pb.Attribute(name=str(index), integer=0) for index in range(100_000)]
    session.fails(invalid, subject=1, result=9, prepare=pb.Prepare(name="a.B", attributes=many))
    session.fails(Code.OUT_OF_RANGE, subject=4, read=pb.Range(offset=most, len=2))
    session.fails(Code.OUT_OF_RANGE, subject=4, write=most, data=b"xx")
    session.fails(Code.FAILED_PRECONDITION, subject=4, write=0, data=bytes(8))
    session.fails(Code.UNIMPLEMENTED)


def at_random(session):
    """Each is answered, and none with INTERNAL, which a panic would be."""
    rng = random.Random(2026)

    def number():
        return rng.choice([*range(8), 2**31, 2**63, 2**64 - 1])

    def numbers():
        return [number() for _ in range(rng.randrange(4))]

    def prepare():
        name = rng.choice(["Concat", "Reshape", "Expand", "Transpose", "Slice", "Softmax", "Add"])
        values = [rng.choice([-1, 0, 1, 2, -(2**63), 2**62]) for _ in range(rng.randrange(3))]
        key = {"Concat": "axis", "Softmax": "axis", "Transpose": "perm"}.get(name, "shape")
        value = (
            {"integer": rng.randint(-2, 2)} if key == "axis" else {"integers": {"values": values}}
        )
        dtypes = [F32] * rng.randrange(3)
        return dict(
            prepare=pb.Prepare(name=name, dtypes=dtypes, attributes=[dict(name=key, **value)])
        )

    calls = [
        prepare,
        lambda: dict(allocate=pb.Spec(dtype=rng.choice([F32, 0]), shape=numbers())),
        lambda: dict(write=number(), data=bytes(rng.randrange(9))),
        lambda: dict(read=pb.Range(offset=number(), len=number())),
        lambda: dict(execute=pb.Execute(inputs=numbers(), capacity=rng.randrange(1, 3))),
        lambda: dict(copy=number()),
        lambda: dict(pack=pb.Tensors(ids=numbers())),
        lambda: dict(wait=number()),
        lambda: dict(summarize={}),
    ]
    for _ in range(3000):
        call = dict(subject=rng.choice([1, number()]), result=number(), **rng.choice(calls)())
        outcome = session.ask(released=[rng.randrange(5, 20)], **call)
        assert getattr(outcome, "code", 0) != Code.INTERNAL.value[0], (call, outcome)


if not only_health:
    first = Session().with_a_square()
    strangers()
    neighbour()
    nonsense(first)
    at_random(Session().with_a_square())
    first.still_works()

# An empty request asks about the whole server, and the answer is one number.
health = channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=60)
print({b"\x08\x01": "SERVING", b"\x08\x02": "NOT_SERVING"}[health])
channel.close()
