#include "services/gateway/rpc/remote_stages.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "common/rpc/messages.h"
#include "grpcpp/channel.h"
#include "plexus/v1/decoder.grpc.pb.h"
#include "plexus/v1/encoder.grpc.pb.h"
#include "plexus/v1/media.grpc.pb.h"
#include "services/gateway/core/field_error.h"
#include "services/gateway/rpc/sampling.h"

namespace plexus::gateway {
namespace {

constexpr std::chrono::seconds kDescribeTimeout(60);
constexpr size_t kUploadBlockBytes = size_t{256} << 10;

// The context of one call, which a stop token cancels even if the call has not begun.
class Call {
 public:
  explicit Call(const std::stop_token& stop) : on_stop_(stop, Cancel{&context_}) {}

  grpc::ClientContext* context() { return &context_; }

 private:
  struct Cancel {
    grpc::ClientContext* context;
    void operator()() const { context->TryCancel(); }
  };

  grpc::ClientContext context_;
  std::stop_callback<Cancel> on_stop_;
};

// Names the stage in every failure that is not the request's own.
absl::Status FromStage(std::string_view stage, const grpc::Status& result) {
  const absl::Status status = FromGrpc(result);
  return absl::IsInvalidArgument(status) ? status : At(stage, status);
}

v1::Modality ToProto(Modality modality) {
  return modality == Modality::kAudio ? v1::MODALITY_AUDIO : v1::MODALITY_IMAGE;
}

v1::Tensor ToProto(OpaqueTensor tensor) {
  v1::Tensor proto;
  proto.set_type(static_cast<v1::Tensor::Type>(tensor.type));
  proto.mutable_shape()->Assign(tensor.shape.begin(), tensor.shape.end());
  proto.set_data(std::move(tensor.data));
  return proto;
}

v1::GenerateRequest ToProto(const Generation& generation) {
  v1::GenerateRequest proto;
  proto.mutable_tokens()->mutable_ids()->Assign(generation.ids.begin(), generation.ids.end());
  for (const MediaRows& item : generation.media) {
    v1::MediaRows& rows = *proto.mutable_tokens()->add_media();
    rows.set_offset(item.offset);
    *rows.mutable_rows() = ToProto(item.rows);
  }
  proto.set_max_tokens(generation.max_tokens);
  proto.mutable_stop_ids()->Assign(generation.stop_ids.begin(), generation.stop_ids.end());
  *proto.mutable_sampling() = WriteSampling(generation.sampling);
  proto.set_cache_salt(generation.cache.salt);
  proto.set_no_store(generation.cache.no_store);
  if (generation.top_logprobs) proto.set_top_logprobs(*generation.top_logprobs);
  return proto;
}

OpaqueTensor Take(v1::Tensor& proto) {
  return {.type = proto.type(),
          .shape = {proto.shape().begin(), proto.shape().end()},
          .data = std::move(*proto.mutable_data())};
}

Features Take(Modality modality, v1::ExtractResponse& proto) {
  return {modality, Take(*proto.mutable_features()), proto.rows()};
}

TokenBatch FromProto(const v1::GenerateResponse& proto) {
  TokenBatch batch{.cached_tokens = proto.cached_tokens()};
  for (const v1::GeneratedToken& token : proto.tokens()) {
    GeneratedToken& added = batch.tokens.emplace_back();
    added.chosen = {token.id(), token.logprob()};
    for (const v1::TokenLogprob& other : token.alternatives()) {
      added.alternatives.push_back({other.id(), other.logprob()});
    }
  }
  if (proto.finish_reason() == v1::FINISH_REASON_STOP) batch.finish = FinishReason::kStop;
  if (proto.finish_reason() == v1::FINISH_REASON_LENGTH) batch.finish = FinishReason::kLength;
  return batch;
}

ModelInfo Take(v1::ModelInfo& proto) {
  ModelInfo info{
      .name = proto.name(),
      .context_length = proto.context_length(),
      .vocab_size = proto.vocab_size(),
      .tokenizer_json = std::move(*proto.mutable_tokenizer_json()),
      .chat_template = proto.chat_template(),
      .special_tokens = {proto.special_tokens().begin(), proto.special_tokens().end()},
      .requires_bos = proto.requires_bos(),
      .stop_ids = {proto.stop_ids().begin(), proto.stop_ids().end()},
      .default_sampling = ReadSampling(proto.default_sampling()),
  };
  for (const Modality modality : {Modality::kAudio, Modality::kImage}) {
    if (std::ranges::count(proto.unloaded(), ToProto(modality)) > 0) {
      info.unloaded.push_back(modality);
    }
    for (const v1::MediaFormat& format : proto.media()) {
      if (format.modality() != ToProto(modality)) continue;
      info.media.push_back({modality, format.placeholder(), format.prefix(), format.suffix()});
    }
  }
  return info;
}

class RemoteStages : public Stages {
 public:
  RemoteStages(std::string fingerprint, std::unique_ptr<v1::Media::Stub> media,
               std::unique_ptr<v1::Encoder::Stub> encoder,
               std::unique_ptr<v1::Decoder::Stub> decoder)
      : fingerprint_(std::move(fingerprint)),
        media_(std::move(media)),
        encoder_(std::move(encoder)),
        decoder_(std::move(decoder)) {}

  absl::StatusOr<std::vector<Features>> Extract(MediaFile file, int max_rows,
                                                const std::stop_token& stop) override {
    v1::ExtractRequest request;
    request.set_fingerprint(fingerprint_);
    request.set_modality(ToProto(file.modality));
    request.set_file(std::move(file.bytes));
    request.set_image_budget(file.image_budget);
    request.set_max_rows(max_rows);
    v1::ExtractResponse response;
    Call call(stop);
    RETURN_IF_ERROR(FromStage("media", media_->Extract(call.context(), request, &response)));
    std::vector<Features> items;
    items.push_back(Take(file.modality, response));
    for (v1::ExtractResponse& clip : *response.mutable_further_clips())
      items.push_back(Take(file.modality, clip));
    return items;
  }

  absl::Status Split(const Recording& recording, double max_seconds, const std::stop_token& stop,
                     const std::function<absl::Status(Stretch)>& sink) override {
    Call call(stop);
    const auto stream = media_->Split(call.context());
    v1::SplitRequest request;
    request.set_fingerprint(fingerprint_);
    request.set_max_seconds(max_seconds);
    std::string_view rest = recording.bytes;
    do {
      request.set_data(rest.substr(0, kUploadBlockBytes));
      rest.remove_prefix(request.data().size());
      recording.spool.Unload();
    } while (stream->Write(request) && !rest.empty());
    stream->WritesDone();

    absl::Status status;
    for (v1::SplitResponse response; status.ok() && stream->Read(&response);) {
      Stretch stretch{std::nullopt, response.start_seconds(), response.end_seconds(),
                      response.progress()};
      if (response.has_clip()) stretch.clip = Take(Modality::kAudio, *response.mutable_clip());
      status = sink(std::move(stretch));
    }
    if (!status.ok()) call.context()->TryCancel();
    status.Update(AtField("file", FromStage("media", stream->Finish())));
    return status;
  }

  absl::StatusOr<OpaqueTensor> Encode(Features features, const CacheUse& cache,
                                      const std::stop_token& stop) override {
    v1::EncodeRequest request;
    request.set_fingerprint(fingerprint_);
    request.set_modality(ToProto(features.modality));
    *request.mutable_features() = ToProto(std::move(features.values));
    request.set_cache_salt(cache.salt);
    request.set_no_store(cache.no_store);
    v1::EncodeResponse response;
    Call call(stop);
    RETURN_IF_ERROR(FromStage("encoder", encoder_->Encode(call.context(), request, &response)));
    return Take(*response.mutable_rows());
  }

  absl::Status Generate(const Generation& generation, const std::stop_token& stop,
                        const TokenSink& sink) override {
    v1::GenerateRequest request = ToProto(generation);
    request.set_fingerprint(fingerprint_);
    Call call(stop);
    const auto reader = decoder_->Generate(call.context(), request);
    bool wanted = true;
    for (v1::GenerateResponse response; reader->Read(&response);) {
      if (!wanted) continue;
      const TokenBatch batch = FromProto(response);
      wanted = sink(batch);
      if (!wanted && !batch.finish) call.context()->TryCancel();
    }
    const grpc::Status status = reader->Finish();
    return wanted ? FromStage("decoder", status) : absl::OkStatus();
  }

 private:
  const std::string fingerprint_;
  const std::unique_ptr<v1::Media::Stub> media_;
  const std::unique_ptr<v1::Encoder::Stub> encoder_;
  const std::unique_ptr<v1::Decoder::Stub> decoder_;
};

}  // namespace

absl::StatusOr<RemoteModel> ConnectStages(const std::shared_ptr<grpc::Channel>& media,
                                          const std::shared_ptr<grpc::Channel>& encoder,
                                          const std::shared_ptr<grpc::Channel>& decoder) {
  auto decoder_stub = v1::Decoder::NewStub(decoder);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kDescribeTimeout);
  v1::ModelInfo info;
  RETURN_IF_ERROR(FromStage("decoder", decoder_stub->Describe(&context, {}, &info)));
  if (!info.media().empty() && (media == nullptr || encoder == nullptr)) {
    return Invalid("%s takes media, so it needs a media service and an encoder", info.name());
  }
  auto stages = std::make_unique<RemoteStages>(
      info.fingerprint(), media ? v1::Media::NewStub(media) : nullptr,
      encoder ? v1::Encoder::NewStub(encoder) : nullptr, std::move(decoder_stub));
  return RemoteModel{Take(info), std::move(stages)};
}

}  // namespace plexus::gateway
