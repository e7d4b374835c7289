// Goes through the C API's tapes, graphs and loops. Its argument is the library of the device `pair`.

#include <plugdock.h>

#include "expect.h"

static PlugdockDevice *cpu;

static PlugdockTensorHandle *number(const PlugdockDevice *device, double value) {
  PlugdockTensorHandle *tensor;
  OK(plugdock_tensor_new(device, PLUGDOCK_DTYPE_F64, NULL, 0, &value, sizeof value, &tensor));
  return tensor;
}

static double take(PlugdockTensorHandle *tensor) {
  double value;
  OK(plugdock_tensor_read(tensor, 0, &value, sizeof value));
  plugdock_tensor_free(tensor);
  return value;
}

static PlugdockCode add(const PlugdockGraph *graph, const char *name, PlugdockValue *a, PlugdockValue *b, PlugdockValue **sum) {
  PlugdockOp *op;
  OK(plugdock_op_new(name, &op));
  PlugdockCode code = plugdock_graph_add(graph, op, (PlugdockValue *[]){a, b}, 2, sum, 1);
  plugdock_op_free(op);
  return code;
}

static PlugdockCode is_less(void *one, const PlugdockGraph *graph, PlugdockValue *const *now, size_t count, PlugdockValue **results) {
  EXPECT(one && count == 2);
  return add(graph, "Less", now[0], now[1], results);
}

static PlugdockCode grow(void *one, const PlugdockGraph *graph, PlugdockValue *const *now, size_t count, PlugdockValue **results) {
  PlugdockValue *step;
  OK(plugdock_value_clone(now[count - 1], &results[1]));
  PlugdockCode code = add(graph, "Add", now[1], one, &step);
  if (code == PLUGDOCK_OK) code = add(graph, "Add", now[0], step, results);
  plugdock_value_free(step);
  return code;
}

static PlugdockCode cancel(void *user, uint64_t bytes) { return user || bytes ? PLUGDOCK_OK : PLUGDOCK_CANCELLED; }

// while (a < b) a += b + 1
static void loop(const PlugdockHost *host) {
  PlugdockGraph *graph, *scoped, *named, *placed;
  PlugdockValue *inputs[2], *one, *found, *fetches[3], *flag;
  PlugdockTensorHandle *tensors[] = {number(cpu, -9), number(cpu, 2), number(cpu, 1)}, *results[3];
  PlugdockPlan *plan;
  OK(plugdock_graph_new(host, &graph));
  OK(plugdock_graph_scoped(graph, "inputs", &scoped));
  OK(plugdock_graph_named(scoped, "a", &named));
  OK(plugdock_graph_on(graph, cpu, &placed));
  OK(plugdock_graph_placeholder(named, PLUGDOCK_DTYPE_F64, NULL, 0, &inputs[0]));
  FAILS(plugdock_graph_placeholder(named, PLUGDOCK_DTYPE_F64, NULL, 0, &found), ALREADY_EXISTS);
  OK(plugdock_graph_placeholder(placed, PLUGDOCK_DTYPE_F64, NULL, 0, &inputs[1]));
  OK(plugdock_graph_constant(graph, tensors[2], &one));

  char name[9];
  PlugdockDType dtype;
  const size_t *shape;
  size_t rank, count;
  OK(plugdock_graph_find(graph, "inputs/a", &found));
  FAILS(plugdock_value_name(found, name, 8), INVALID_ARGUMENT);
  OK(plugdock_value_name(found, name, sizeof name));
  OK(plugdock_value_spec(found, &dtype, &shape, &rank));
  OK(plugdock_graph_node_count(graph, &count));
  EXPECT(!strcmp(name, "inputs/a") && dtype == PLUGDOCK_DTYPE_F64 && rank == 0 && count == 3);

  OK(add(graph, "Less", one, one, &flag));
  FAILS(plugdock_graph_while_loop(graph, inputs, 2, is_less, grow, flag, UINT64_MAX, fetches), INVALID_ARGUMENT);
  OK(plugdock_graph_while_loop(graph, inputs, 2, is_less, grow, one, UINT64_MAX, fetches));
  OK(plugdock_graph_add_gradients(graph, fetches, 1, &inputs[1], 1, NULL, 0, "", &fetches[2]));
  OK(plugdock_plan_new(graph, inputs, 2, fetches, 3, &plan));
  PlugdockValue *values[] = {inputs[0], inputs[1], one, found, fetches[0], fetches[1], fetches[2], flag};
  PlugdockGraph *graphs[] = {graph, scoped, named, placed};
  for (int i = 0; i < 8; i++) plugdock_value_free(values[i]);
  for (int i = 0; i < 4; i++) plugdock_graph_free(graphs[i]);

  OK(plugdock_plan_run(plan, tensors, 2, results, 3));
  EXPECT(take(results[0]) == 3 && take(results[1]) == 2 && take(results[2]) == 4);
  OK(plugdock_plan_set_observer(plan, cancel, NULL));
  FAILS(plugdock_plan_run(plan, tensors, 2, results, 3), CANCELLED);
  plugdock_plan_free(plan);
  for (int i = 0; i < 3; i++) plugdock_tensor_free(tensors[i]);
}

static PlugdockCode swap_back(void *calls, const PlugdockGraph *graph, const PlugdockOp *op, PlugdockValue *const *inputs, size_t input_count,
                              PlugdockValue *const *outputs, PlugdockValue *const *gradients, size_t output_count, PlugdockValue **results) {
  PlugdockDType dtype;
  const size_t *shape;
  const void *data;
  size_t rank, count;
  uint32_t kind;
  ++*(int *)calls;
  OK(plugdock_op_get(op, "hint", &kind, &data, &count));
  EXPECT(kind == PLUGDOCK_ATTRIBUTE_INT && count == 1 && *(const int64_t *)data == 7);
  FAILS(plugdock_op_get(op, "other", &kind, &data, &count), NOT_FOUND);
  EXPECT(input_count == 1 && output_count == 1 && outputs[0]);
  OK(plugdock_value_spec(inputs[0], &dtype, &shape, &rank));
  return plugdock_graph_add_declared(graph, op, gradients, 1, &dtype, &shape, &rank, results, 1);
}

static void tape(const PlugdockHost *host) {
  PlugdockDevice *pair;
  PlugdockTape *tape;
  PlugdockScope *scope;
  PlugdockOp *swap, *multiply;
  int calls = 0;
  OK(plugdock_device_open(host, "pair", &pair));
  PlugdockTensorHandle *xs[] = {number(pair, 3), number(pair, 10)}, *swapped, *y, *gradients[2];
  OK(plugdock_op_new("pair.Swap", &swap));
  OK(plugdock_op_set_int(swap, "hint", 7));
  OK(plugdock_op_new("Mul", &multiply));
  OK(plugdock_tape_new(&tape));
  OK(plugdock_tape_watch(tape, xs[0]));
  OK(plugdock_scope_tape(tape, &scope));
  OK(plugdock_op_run(swap, xs, 1, &swapped, 1));
  OK(plugdock_op_run(multiply, (PlugdockTensorHandle *[]){swapped, xs[0]}, 2, &y, 1));
  OK(plugdock_scope_end(scope));
  FAILS(plugdock_tape_gradient(tape, &y, 1, xs, 2, NULL, 0, gradients), UNIMPLEMENTED);
  OK(plugdock_gradient_register("pair.Swap", swap_back, &calls));
  OK(plugdock_tape_gradient(tape, &y, 1, xs, 2, &xs[1], 1, gradients));
  EXPECT(take(gradients[0]) == 60 && !gradients[1] && calls == 1);
  EXPECT(take(y) == 9 && take(swapped) == 3 && take(xs[0]) == 3 && take(xs[1]) == 10);
  plugdock_tape_free(tape);
  plugdock_op_free(swap);
  plugdock_op_free(multiply);
  plugdock_device_free(pair);
}

int main(int count, char **arguments) {
  PlugdockOptions *options;
  PlugdockHost *host;
  OK(plugdock_options_new(&options));
  OK(plugdock_host_new(options, &host));
  OK(plugdock_host_discover_installed(host));
  OK(plugdock_host_load(host, arguments[count - 1]));
  OK(plugdock_device_open(host, "cpu", &cpu));
  loop(host);
  tape(host);
  plugdock_device_free(cpu);
  plugdock_host_free(host);
  plugdock_options_free(options);
  return 0;
}
