// Streams and events. A wait runs the least work that it must, so one that is missing gives wrong data.
#include "stand_in.h"

namespace {

struct Queue {
    std::deque<std::function<void()>> pending;
    size_t begun = 0;

    size_t end() const { return begun + pending.size(); }

    void run_until(size_t position) {
        while (begun < position) {
            auto work = std::move(pending.front());
            pending.pop_front();
            begun++;
            work();
        }
    }
};

// A real wait fails only to report on the work that it waited for.
bool does_wait(const Call &call) { return !call.is_answered || (call.lock && call.answer != CUDA_SUCCESS); }

} // namespace

struct CUstream_st {
    std::shared_ptr<Queue> queue = std::make_shared<Queue>();
};

struct CUevent_st {
    std::shared_ptr<Queue> queue;
    size_t position = 0;

    void reach() const {
        if (queue) queue->run_until(position);
    }
};

// The default stream is refused: it would make other libraries' work wait.
void enqueue(CUstream stream, std::function<void()> work) {
    check_handle(stream, "stream");
    stream->queue->pending.push_back(std::move(work));
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    BEGIN(CONTEXT);
    require(flags <= CU_STREAM_NON_BLOCKING, "a stream has no such flag");
    adopt(*stream = new CUstream_st, "stream");
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    BEGIN(CONTEXT);
    disown(stream, "stream");
    stream->queue->run_until(stream->queue->end());
    delete stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    Call call(__func__, CONTEXT);
    if (does_wait(call)) {
        check_handle(stream, "stream");
        stream->queue->run_until(stream->queue->end());
    }
    return call.answer;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    BEGIN(CONTEXT);
    require(owner_of(event, "event") && flags == 0, "this is no live event");
    enqueue(stream, [captured = *event] { captured.reach(); });
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
    BEGIN(CONTEXT);
    adopt(*event = new CUevent_st, "event");
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    BEGIN(CONTEXT);
    disown(event, "event");
    delete event;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    BEGIN(CONTEXT);
    check_handle(event, "event");
    check_handle(stream, "stream");
    *event = {stream->queue, stream->queue->end()};
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    Call call(__func__, CONTEXT);
    if (does_wait(call)) {
        check_handle(event, "event");
        event->reach();
    }
    return call.answer;
}
