// Assertions on statuses. Abseil's own matchers are not in its packaged build.
#pragma once

#include <string>
#include <utility>

#include "common/base/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

#define EXPECT_OK(expression) EXPECT_THAT(expression, ::plexus::IsOk())
#define ASSERT_OK(expression) ASSERT_THAT(expression, ::plexus::IsOk())

#define PLEXUS_JOIN_INNER(a, b) a##b
#define PLEXUS_JOIN(a, b) PLEXUS_JOIN_INNER(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSERT_OK_AND_ASSIGN(target, ...)              \
  auto PLEXUS_JOIN(result_, __LINE__) = (__VA_ARGS__); \
  ASSERT_OK(PLEXUS_JOIN(result_, __LINE__).status());  \
  target = *std::move(PLEXUS_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace plexus {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "") { return StatusOf(arg).ok(); }

MATCHER_P(IsOkAndHolds, value, "") {
  return arg.ok() && testing::ExplainMatchResult(value, *arg, result_listener);
}

MATCHER_P2(StatusIs, code, message, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << "whose status is " << status;
  return status.code() == code && testing::Value(std::string(status.message()), message);
}

// Matches an InvalidArgument status whose message holds every one of `parts`.
template <typename... Parts>
auto IsInvalid(const Parts&... parts) {
  return StatusIs(absl::StatusCode::kInvalidArgument,
                  testing::AllOf(testing::HasSubstr(std::string(parts))...));
}

}  // namespace plexus
