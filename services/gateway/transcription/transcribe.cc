#include "services/gateway/transcription/transcribe.h"

#include <chrono>
#include <deque>
#include <future>
#include <thread>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/utf8.h"
#include "services/gateway/core/field_error.h"
#include "services/gateway/transcription/instruction.h"
#include "services/gateway/transcription/repetition.h"

namespace plexus::gateway {
namespace {

// Enough to share the decoder's steps, and few enough to leave room for other clients.
constexpr size_t kPiecesAtOnce = 8;
// Far more than the quickest speech takes in any script.
constexpr int kTokensPerSecond = 25;
constexpr std::chrono::milliseconds kRetryDelay(50);

std::string TextOf(const std::vector<TranscriptToken>& tokens) {
  std::string bytes;
  for (const TranscriptToken& token : tokens) bytes += token.bytes;
  return absl::StrJoin(
      absl::StrSplit(ToValidUtf8(bytes), absl::ByAnyChar(" \t\r\n\f\v"), absl::SkipEmpty()), " ");
}

class Transcriber {
 public:
  Transcriber(const Pipeline& pipeline, const TranscriptionRequest& request,
              std::string instruction, const std::function<void(const Transcript&)>& on_progress)
      : pipeline_(pipeline),
        request_(request),
        instruction_(std::move(instruction)),
        on_progress_(on_progress) {}

  ~Transcriber() { stop_.request_stop(); }

  absl::StatusOr<Transcript> Run(const Recording& recording, double piece_seconds,
                                 const Caller& caller) {
    request_id_ = caller.request_id;
    const std::stop_callback pass_on(caller.stop, [&] { stop_.request_stop(); });
    RETURN_IF_ERROR(
        pipeline_.stages().Split(recording, piece_seconds, {stop_.get_token(), request_id_},
                                 [&](Stretch stretch) { return Start(std::move(stretch)); }));
    while (!pending_.empty()) RETURN_IF_ERROR(FinishOldest());
    return std::move(transcript_);
  }

 private:
  struct Pending {
    std::future<absl::StatusOr<Segment>> segment;  // Not valid for a stretch without speech.
    double end_seconds = 0;
    double progress = 0;
  };

  absl::Status Start(Stretch stretch) {
    Pending next{.end_seconds = stretch.end_seconds, .progress = stretch.progress};
    const bool is_first = stretch.clip && !std::exchange(begun_, true);
    if (stretch.clip) {
      // A full queue refuses a recording only at its start.
      next.segment =
          std::async(std::launch::async, [this, waits = !is_first, stretch = std::move(stretch)] {
            absl::StatusOr<Segment> segment = Hear(stretch);
            for (; waits && absl::IsResourceExhausted(segment.status()); segment = Hear(stretch)) {
              std::this_thread::sleep_for(kRetryDelay);
            }
            return segment;
          });
    } else if (!pending_.empty() && !pending_.back().segment.valid()) {
      pending_.pop_back();
    }
    pending_.push_back(std::move(next));
    // The first piece goes alone, so that its text comes soon and a bad request fails once.
    const size_t allowed = is_first ? 0 : kPiecesAtOnce;
    while (!pending_.empty() && (pending_.size() > allowed || !pending_.front().segment.valid())) {
      RETURN_IF_ERROR(FinishOldest());
    }
    return absl::OkStatus();
  }

  absl::Status FinishOldest() {
    Pending oldest = std::move(pending_.front());
    pending_.pop_front();
    if (oldest.segment.valid()) {
      ASSIGN_OR_RETURN(Segment segment, oldest.segment.get());
      if (!segment.text.empty()) transcript_.segments.push_back(std::move(segment));
    }
    transcript_.seconds = oldest.end_seconds;
    transcript_.progress = oldest.progress;
    on_progress_(transcript_);
    return absl::OkStatus();
  }

  Request RequestFor(const Stretch& stretch) const {
    const MediaFile clip{.modality = Modality::kAudio, .field = "file", .extracted = stretch.clip};
    Request request{.prompt = Conversation{{.role = Role::kUser, .parts = {instruction_, clip}}},
                    .sampling = {.temperature = request_.temperature, .repetition_penalty = 1},
                    .max_tokens = static_cast<int>(
                        (stretch.end_seconds - stretch.start_seconds + 2) * kTokensPerSecond),
                    .top_logprobs = 0,
                    .cache = {.salt = request_.cache_salt, .no_store = true},
                    .chat = {.thinking = false}};
    // Gemma 4 opens a thought with this, even at times when thinking is off.
    if (const std::optional<TokenId> thought = pipeline_.tokenizer().Find("<|channel>")) {
      request.sampling.logit_bias[*thought] = -100;
    }
    return request;
  }

  absl::StatusOr<Segment> Hear(const Stretch& stretch) const {
    std::stop_source stop;
    const std::stop_callback pass_on(stop_.get_token(), [&] { stop.request_stop(); });
    Segment segment{stretch.start_seconds, stretch.end_seconds};
    size_t looped = 0;
    bool ran_out = false;
    Request request = RequestFor(stretch);
    absl::Status status =
        pipeline_.Answer(request, {stop.get_token(), request_id_}, [&](const Reply& piece) {
          for (const auto& [token, alternatives] : piece.tokens) {
            if (looped > 0 || token.bytes.empty()) continue;
            segment.tokens.push_back({token.id, std::string(token.bytes), token.logprob});
            looped = LoopedTokens(segment.tokens);
          }
          if (looped > 0) stop.request_stop();
          ran_out = piece.end && piece.end->reason == FinishReason::kLength &&
                    piece.end->completion_tokens < request.max_tokens;
        });
    if (ran_out && looped == 0)
      status = InvalidField("messages", "the context ends in mid-sentence");
    if (FieldOf(status) == "messages") {
      return InvalidField("prompt",
                          "with the instruction and a piece of audio, it does not fit (%s)",
                          status.message());
    }
    if (looped == 0 && !status.ok()) return status;
    segment.tokens.resize(segment.tokens.size() - looped);
    segment.text = TextOf(segment.tokens);
    return segment;
  }

  const Pipeline& pipeline_;
  const TranscriptionRequest& request_;
  const std::string instruction_;
  const std::function<void(const Transcript&)>& on_progress_;
  std::string request_id_;
  std::stop_source stop_;
  bool begun_ = false;
  Transcript transcript_;
  std::deque<Pending> pending_;  // Last, since its threads use the rest.
};

}  // namespace

absl::StatusOr<Transcript> Transcribe(const Pipeline& pipeline, const TranscriptionOptions& options,
                                      const TranscriptionRequest& request,
                                      const Recording& recording, const Caller& caller,
                                      const std::function<void(const Transcript&)>& on_progress) {
  Transcript transcript;
  RETURN_IF_ERROR(pipeline.Track([&]() -> absl::Status {
    RETURN_IF_ERROR(AtField("file", CheckTakes(pipeline.model(), Modality::kAudio)));
    RETURN_IF_ERROR(CheckOptions(
        {.sampling = {.temperature = request.temperature}, .cache = {request.cache_salt}},
        /*vocab_size=*/0));
    ASSIGN_OR_RETURN(std::string instruction, Instruction(options, request));
    Transcriber transcriber(pipeline, request, std::move(instruction), on_progress);
    ASSIGN_OR_RETURN(transcript, transcriber.Run(recording, options.piece_seconds, caller));
    return absl::OkStatus();
  }));
  return transcript;
}

}  // namespace plexus::gateway
