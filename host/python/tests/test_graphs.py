import os
import signal
import threading

import plugdock
import pytest


def test_a_tape_sums_over_y_and_nests(host):
    x, other = host.tensor([1.0, 2.0]), host.tensor([0.0])
    with plugdock.GradientTape() as outer:
        outer.watch(x)
        with plugdock.GradientTape() as tape:
            tape.watch(x)
            y = x**3
        slope, nothing = tape.gradient(y, [x, other])
    assert (slope.tolist(), nothing) == ([3, 12], None)
    assert outer.gradient(slope, x).tolist() == [6, 12]
    assert tape.gradient([y, y], x, seeds=[x, x]).tolist() == [6, 48]
    assert tape.gradient(y * x, x) is None
    for wrong in [1.0, x.numpy(), {"x": x}, [1.0]]:
        with pytest.raises(TypeError, match=r"Host\.tensor"):
            tape.watch(wrong)
    with tape:
        y = x.to("logging") * x
    assert (tape.gradient(y, x).tolist(), f"{x @ x:.2f}") == ([2, 4], "5.00")


def test_a_tape_records_only_its_own_thread(host):
    x, results = host.tensor(2.0), []
    with plugdock.GradientTape() as tape:
        tape.watch(x)
        thread = threading.Thread(target=lambda: results.append(x * x))
        thread.start()
        thread.join()
    assert tape.gradient(results[0], x) is None


def test_operators_add_nodes(host):
    graph = plugdock.Graph(host)
    x = graph.scoped("in").placeholder("f64", [2], name="x")

    def formula(x):
        comparisons = [x < 2, x <= 2, x > 2, x >= 2, x == 2, x != 2]
        return [(1 - x) / (2 + x * x), 2**x - abs(-x) ** 2, x @ x, 1 / x, *comparisons]

    values, fed = formula(x), host.tensor([1.0, 2.0], dtype="f64")
    results = graph.prepare([graph.find("in/x")], values).run(fed)
    assert [result.tolist() for result in results] == [eager.tolist() for eager in formula(fed)]
    assert (values[2].name, values[2].dtype, values[2].shape) == ("in/MatMul", "f64", ())
    with pytest.raises(ValueError, match="cannot add Add"):
        x + host.tensor([1, 2, 3])
    with pytest.raises(ValueError, match="shapes are fixed"):
        graph.placeholder("f32", [None, 2])
    with pytest.raises(TypeError, match="only when its graph runs"):
        bool(x < 2)


def test_loops_use_outer_values_and_pass_exceptions_on(host):
    graph = plugdock.Graph(host)
    x = graph.on("logging").placeholder("f64")
    (y,) = graph.while_loop([x], lambda _, y: y < 100, lambda _, y: x * y)
    (capped,) = graph.while_loop(
        [x], lambda _, y: y < 100, lambda body, y: [body.op("Neg", y)], limit=3
    )
    plan = graph.prepare([x], [y, *graph.add_gradients(y, [x]), capped])
    results = plan.run(host.tensor(3.0, dtype="f64"))
    assert [result.item() for result in results] == [243, 405, -3]
    assert {result.device.name for result in results} == {"logging:0"}
    count = len(graph)
    with pytest.raises(ZeroDivisionError):
        graph.while_loop([x], lambda _, y: y < 1, lambda _, y: 1 / 0)
    assert len(graph) == count


def test_ctrl_c_stops_an_endless_loop(host):
    graph = plugdock.Graph(host)
    last = graph.while_loop([graph.constant(host.tensor(1.0))], lambda _, x: x > 0, lambda _, x: x)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        graph.prepare([], last).run()


def test_a_plugins_own_op_gets_its_gradient_from_python(host, library):
    host.load(library("pair"))
    x = host.tensor(3.0, device="pair")
    with plugdock.GradientTape() as tape:
        tape.watch(x)
        y = host.op("pair.Swap", x * x, hint=[1, 2])
    with pytest.raises(NotImplementedError, match=r"pair\.Swap"):
        tape.gradient(y, x)
    plugdock.register_gradient("pair.Swap", lambda op: op.attributes["missing"])
    with pytest.raises(KeyError, match="missing"):
        tape.gradient(y, x)

    def swapped(op):
        assert op.attributes == {"hint": [1, 2]}
        (gradient,) = op.gradients
        return [op.graph.op("pair.Swap", gradient, outputs=[(gradient.dtype, gradient.shape)])]

    plugdock.register_gradient("pair.Swap", swapped)
    assert tape.gradient(y, x).item() == 6
