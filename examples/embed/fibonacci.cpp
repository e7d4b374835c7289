// Raises a matrix to a power under an asynchronous executor, and writes the result to any URI.
//
//   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
//   build/fibonacci TARGET [DEVICE]

#include <plugdock.h>

#include <array>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

namespace {

void check(PlugdockCode code) {
  if (code != PLUGDOCK_OK) throw std::runtime_error(plugdock_error_message());
}

// Calls a function whose last parameter gets a new handle, and owns that.
template <class Handle, class Freed, class Make, class... Arguments>
auto own(Freed (*free)(Handle *), Make make, Arguments... arguments) {
  Handle *handle;
  check(make(arguments..., &handle));
  return std::unique_ptr<Handle, decltype(free)>(handle, free);
}

int64_t fibonacci_64(PlugdockDevice *device) {
  std::array<size_t, 2> shape{2, 2};
  std::array<int64_t, 4> values{1, 1, 1, 0};
  auto matrix = own(plugdock_tensor_free, plugdock_tensor_new, device, PLUGDOCK_DTYPE_I64, shape.data(), shape.size(),
                    values.data(), sizeof values);
  auto product = own(plugdock_op_free, plugdock_op_new, "MatMul");
  auto executor = own(plugdock_executor_free, plugdock_executor_new, 16);
  auto scope = own(plugdock_scope_end, plugdock_scope_executor, executor.get());
  for (int power = 1; power < 64; power *= 2) {
    std::array<PlugdockTensorHandle *, 2> inputs{matrix.get(), matrix.get()};
    PlugdockTensorHandle *square;
    check(plugdock_op_run(product.get(), inputs.data(), inputs.size(), &square, 1));
    matrix.reset(square);
  }
  check(plugdock_executor_wait_all(executor.get()));
  check(plugdock_tensor_read(matrix.get(), 0, values.data(), sizeof values));
  return values[1];
}

} // namespace

int main(int count, char **arguments) try {
  if (count < 2) throw std::runtime_error("usage: fibonacci TARGET [DEVICE]");
  auto options = own(plugdock_options_free, plugdock_options_new);
  auto host = own(plugdock_host_free, plugdock_host_new, options.get());
  check(plugdock_host_discover(host.get(), PLUGIN_DIRECTORY));
  auto device = own(plugdock_device_free, plugdock_device_open, host.get(), count > 2 ? arguments[2] : "cpu");
  auto files = own(plugdock_files_free, plugdock_files_new, host.get());

  // If anything throws before the commit, the old content stays.
  PlugdockWriteOptions replacing;
  PLUGDOCK_INIT(replacing);
  replacing.mode = PLUGDOCK_WRITE_REPLACE;
  auto writer = own(plugdock_writer_free, plugdock_writer_open, files.get(), arguments[1], &replacing);
  std::string text = std::to_string(fibonacci_64(device.get())) + "\n";
  check(plugdock_writer_write(writer.get(), text.data(), text.size()));
  check(plugdock_writer_commit(writer.release(), 0));
} catch (const std::exception &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
