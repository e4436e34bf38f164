#include "services/decoder/model_runner.h"

#include <functional>
#include <map>
#include <mutex>

#include "common/backend/transfer.h"
#include "common/models/backbone.h"
#include "services/decoder/step_inputs.h"

namespace plexus::decoder {
namespace {

class ModelRunner : public StepRunner {
 public:
  ModelRunner(Backend& backend, std::unique_ptr<Backbone> backbone, const Capacity& capacity,
              TraceSink* trace)
      : backend_(backend),
        backbone_(std::move(backbone)),
        trace_(trace),
        arena_(backend),
        inputs_(backend, arena_, *backbone_, capacity),
        logits_(arena_.Make(capacity.outputs, backbone_->recipe().vocab_size)),
        results_(arena_.Make<SampleResult>(capacity.outputs, 1)) {}

  const absl::Status& status() const { return arena_.status(); }

  absl::StatusOr<std::vector<SampleResult>> Run(std::span<const Work> step,
                                                const std::atomic<bool>& abandoned) override {
    int rows = 0;
    int outputs = 0;
    for (const Work& work : step) {
      rows += work.chunk.length;
      outputs += work.chunk.samples ? 1 : 0;
    }
    if (trace_ != nullptr) TraceTokens(step);

    const Turn turn(backend_, abandoned);
    if (rows == outputs && trace_ == nullptr) {
      const int padded = backend_.CapturedRows(rows);
      RETURN_IF_ERROR(inputs_.Stage(step, padded - rows));
      DecodeStep(padded)();
    } else {
      RETURN_IF_ERROR(inputs_.Stage(step, 0));
      Compute(rows, outputs);
    }
    return Download(backend_, results_.Rows(0, outputs));
  }

 private:
  void Compute(int rows, int outputs) const {
    const TensorView logits = logits_.Rows(0, outputs);
    backbone_->Forward(inputs_.BatchOf(rows, outputs), trace_, logits);
    if (outputs > 0)
      backend_.Sample(logits, inputs_.SamplingOf(outputs), results_.Rows(0, outputs));
  }

  // A step in which every row samples has few shapes, so each is captured once.
  const std::function<void()>& DecodeStep(int rows) {
    std::function<void()>& replay = captured_[rows];
    if (!replay) replay = backend_.Capture([this, rows] { Compute(rows, rows); });
    return replay;
  }

  void TraceTokens(std::span<const Work> step) const {
    std::vector<float> ids;
    for (const auto& [chunk, sequence, pages] : step) {
      for (int i = 0; i < chunk.length; ++i) {
        ids.push_back(static_cast<float>(sequence.Token(chunk.start + i)));
      }
    }
    trace_->Append("token_ids", 1, ids);
  }

  Backend& backend_;
  const std::unique_ptr<Backbone> backbone_;
  TraceSink* const trace_;
  Arena arena_;
  StepInputs inputs_;
  const TensorView logits_;
  const View<SampleResult> results_;
  std::map<int, std::function<void()>> captured_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<StepRunner>> LoadModelRunner(const Model& model, Backend& backend,
                                                            const SchedulerOptions& options,
                                                            TraceSink* trace) {
  const std::scoped_lock turn(backend.turn());
  const int outputs = backend.CapturedRows(options.max_running);
  // The pools hand out every page but the dummy.
  const Capacity capacity{.rows = options.step_tokens + outputs,
                          .outputs = outputs,
                          .full_pages = options.pages.full_pages + 1,
                          .sliding_pages = options.pages.sliding_pages + 1};
  ASSIGN_OR_RETURN(std::unique_ptr<Backbone> backbone, Backbone::Load(model, backend, capacity));
  auto runner = std::make_unique<ModelRunner>(backend, std::move(backbone), capacity, trace);
  RETURN_IF_ERROR(runner->status());
  return runner;
}

}  // namespace plexus::decoder
