// A small program for the driver, with one mistake, which its first argument names. The second is cast.ptx.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

static void succeeds(CUresult result) {
    if (result == CUDA_SUCCESS) return;
    const char *name;
    cuGetErrorName(result, &name);
    fprintf(stderr, "%s\n", name);
    exit(1);
}

int main(int, char **arguments) {
    std::string mistake = arguments[1];
    auto is = [&](const char *name) { return mistake == name; };
    std::stringstream file;
    file << std::ifstream(arguments[2]).rdbuf();
    std::string ptx = file.str();
    if (is("new-ptx")) ptx.replace(ptx.find(".version 8.0"), 12, ".version 8.8");
    if (is("stale-ptx")) ptx.replace(ptx.find("cast_any_param_0[40]"), 20, "cast_any_param_0[48]");

    CUcontext context, other;
    CUstream stream;
    CUmodule module;
    CUfunction function;
    CUdeviceptr input, output;
    void *pinned;
    constexpr size_t COUNT = 100;
    succeeds(cuInit(0));
    succeeds(cuDevicePrimaryCtxRetain(&context, 0));
    succeeds(cuDevicePrimaryCtxRetain(&other, 1));
    succeeds(cuCtxPushCurrent(is("foreign-memory") ? other : context));
    succeeds(cuMemAlloc(&input, COUNT));
    succeeds(cuCtxPushCurrent(context));
    succeeds(cuMemAlloc(&output, COUNT * sizeof(double)));
    succeeds(cuMemHostAlloc(&pinned, COUNT * sizeof(double), 0));
    succeeds(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    succeeds(cuModuleLoadData(&module, ptx.c_str()));
    succeeds(cuModuleGetFunction(&function, module, is("no-entry") ? "cast_none" : "cast_any"));
    if (!is("uninitialised") && !is("foreign-memory")) succeeds(cuMemsetD8Async(input, 7, COUNT, stream));

    // From u8 to f64.
    unsigned long long parameters[] = {output + 4 * is("misaligned"), input, COUNT + is("overrun") - is("misaligned"), 11, 0};
    size_t size = sizeof parameters - 8 * is("short-parameters");
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    if (is("wrong-context")) succeeds(cuCtxPushCurrent(other));
    succeeds(cuLaunchKernel(function, !is("no-blocks"), 1, 1, is("large-block") ? 512 : 256, 1, 1, 0, stream, nullptr, extra));
    if (is("early-free")) succeeds(cuMemFree(input));
    auto *results = static_cast<double *>(is("pageable") ? malloc(COUNT * sizeof(double)) : pinned);
    succeeds(cuMemcpyDtoHAsync(results, output, COUNT * sizeof(double), stream));
    if (!is("no-wait")) succeeds(cuStreamSynchronize(stream));
    if (is("host-access")) results = reinterpret_cast<double *>(output);
    if (results[COUNT - 1] != 7) {
        fprintf(stderr, "wrong data: %g\n", results[COUNT - 1]);
        return 1;
    }

    succeeds(cuModuleUnload(module));
    succeeds(cuStreamDestroy(stream));
    succeeds(cuMemFreeHost(pinned));
    succeeds(cuMemFree(input));
    if (!is("leak")) succeeds(cuMemFree(output));
    succeeds(cuDevicePrimaryCtxRelease(0));
    return 0;
}
