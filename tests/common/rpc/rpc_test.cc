#include <cmath>
#include <future>
#include <thread>

#include "common/rpc/host.h"
#include "common/rpc/messages.h"
#include "plexus/v1/media.grpc.pb.h"
#include "tests/support/status.h"

namespace plexus {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr float kSix[] = {1, 2, 3, 4, 5, 6};

TEST(MessagesTest, EveryStatusSurvivesTheWire) {
  EXPECT_OK(FromGrpc(ToGrpc(absl::OkStatus())));
  for (int code = 1; code <= 16; ++code) {
    const absl::Status status(static_cast<absl::StatusCode>(code), "why");
    EXPECT_EQ(FromGrpc(ToGrpc(status)), status);
  }
  EXPECT_EQ(ToGrpc(absl::UnavailableError("")).error_code(), grpc::StatusCode::UNAVAILABLE);
}

TEST(MessagesTest, AnotherFingerprintIsRefusedWithBoth) {
  EXPECT_OK(CheckFingerprint("ours", "ours"));
  EXPECT_THAT(CheckFingerprint("theirs", "ours"),
              StatusIs(absl::StatusCode::kFailedPrecondition,
                       AllOf(HasSubstr("\"theirs\""), HasSubstr("\"ours\""))));
  EXPECT_FALSE(CheckFingerprint("", "ours").ok());
}

TEST(MessagesTest, ATensorComesBackWhole) {
  EXPECT_THAT(ReadFloatRows(MakeFloatTensor(kSix, {2, 3}), {3}),
              IsOkAndHolds(ElementsAre(1, 2, 3, 4, 5, 6)));
}

TEST(MessagesTest, ATensorThatIsNotAsExpectedIsRefused) {
  EXPECT_THAT(ReadFloatRows({}, {3}), IsInvalid("TYPE_UNSPECIFIED"));
  EXPECT_THAT(ReadFloatRows(MakeFloatTensor(kSix, {3, 2}), {3}), IsInvalid("[3, 2]", "[n, 3]"));
  EXPECT_THAT(ReadFloatRows(MakeFloatTensor(kSix, {}), {3}), IsInvalid("shape is []"));
  EXPECT_THAT(ReadFloatRows(MakeFloatTensor({}, {0, 3}), {3}), IsInvalid("1 or more"));
  // Times 12 bytes a row, this count overflows to 24.
  EXPECT_THAT(ReadFloatRows(MakeFloatTensor(kSix, {(int64_t{1} << 62) + 2, 3}), {3}),
              IsInvalid("24 bytes"));
  EXPECT_THAT(ReadFloatRows(MakeFloatTensor(std::vector<float>{1, NAN}, {1, 2}), {2}),
              IsInvalid("value 1 is not finite"));
}

// Sends the file back, or if there is none waits to be cancelled.
class Echo : public v1::Media::Service {
 public:
  grpc::Status Extract(grpc::ServerContext* context, const v1::ExtractRequest* request,
                       v1::ExtractResponse* response) override {
    response->mutable_features()->set_data(request->file());
    if (!request->file().empty()) return grpc::Status::OK;
    waiting.set_value();
    while (!context->IsCancelled()) std::this_thread::yield();
    return grpc::Status::CANCELLED;
  }

  std::promise<void> waiting;
};

absl::StatusOr<size_t> EchoedBytes(const std::shared_ptr<grpc::Channel>& channel, size_t bytes) {
  grpc::ClientContext context;
  v1::ExtractRequest request;
  v1::ExtractResponse response;
  request.set_file(std::string(bytes, 'x'));
  RETURN_IF_ERROR(FromGrpc(v1::Media::NewStub(channel)->Extract(&context, request, &response)));
  return response.features().data().size();
}

TEST(HostTest, CarriesLargeMessagesInProcessWithoutAPort) {
  Echo echo;
  ASSERT_OK_AND_ASSIGN(const auto host, Host::Start({&echo}, {.name = "plexus.v1.Media"}));
  EXPECT_EQ(host->port(), 0);
  EXPECT_THAT(EchoedBytes(host->Connect(), 5 << 20), IsOkAndHolds(5 << 20));
}

TEST(HostTest, RefusesAPortInUse) {
  Echo first;
  Echo second;
  ASSERT_OK_AND_ASSIGN(const auto host, Host::Start({&first}, {"first", "127.0.0.1:0"}));
  const std::string address = absl::StrFormat("127.0.0.1:%d", host->port());
  EXPECT_THAT(Host::Start({&second}, {"second", address}).status(),
              StatusIs(absl::StatusCode::kUnavailable, HasSubstr(address)));
}

TEST(HostTest, CancelsCallsInFlightWhenDestroyed) {
  Echo echo;
  ASSERT_OK_AND_ASSIGN(auto host, Host::Start({&echo}, {.name = "plexus.v1.Media"}));
  auto call = std::async(std::launch::async, EchoedBytes, host->Connect(), 0);
  echo.waiting.get_future().wait();
  host.reset();
  EXPECT_FALSE(call.get().ok());
}

}  // namespace
}  // namespace plexus
