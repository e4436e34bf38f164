#include "common/checkpoint/hub/options.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "common/base/environment.h"
#include "common/base/file.h"

namespace plexus {
namespace {

namespace fs = std::filesystem;

bool IsOn(std::initializer_list<const char*> names) {
  const std::string value = absl::AsciiStrToLower(EnvironmentValue(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

absl::Duration Seconds(const char* name, absl::Duration fallback) {
  double seconds = 0;
  if (!absl::SimpleAtod(EnvironmentValue({name}), &seconds) || !(seconds > 0)) return fallback;
  return absl::Seconds(std::clamp(seconds, 1.0, 3600.0));
}

fs::path UserHome() {
  if (std::string home = EnvironmentValue({"HOME"}); !home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_dir : "/";
}

// Replaces $NAME and ${NAME} where the variable is set, as a shell would have.
std::string Expand(std::string text) {
  for (size_t at = 0; (at = text.find('$', at)) != std::string::npos;) {
    const bool braces = text[at + 1] == '{';
    const size_t start = at + (braces ? 2 : 1);
    size_t end = start;
    while (absl::ascii_isalnum(text[end]) || text[end] == '_') ++end;
    const char* value = std::getenv(text.substr(start, end - start).c_str());
    if (value == nullptr || (braces && text[end] != '}')) {
      ++at;
      continue;
    }
    text.replace(at, end - at + (braces ? 1 : 0), value);
    at += std::strlen(value);
  }
  return text;
}

fs::path PathOr(std::initializer_list<const char*> names, const fs::path& fallback) {
  const std::string value = Expand(EnvironmentValue(names));
  if (value == "~" || value.starts_with("~/")) return UserHome().string() + value.substr(1);
  return value.empty() ? fallback : fs::path(value);
}

std::string Token(const fs::path& hub_home) {
  std::string token = EnvironmentValue({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty())
    token = ReadTextFile(PathOr({"HF_TOKEN_PATH"}, hub_home / "token")).value_or("");
  absl::StripAsciiWhitespace(&token);
  return token;
}

// The path built into libcurl is that of the toolchain, which a deployed program may not have.
std::string CaFile() {
  std::string named = EnvironmentValue({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"});
  if (!named.empty()) return named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code error; fs::is_regular_file(path, error)) return path;
  }
  return "";
}

}  // namespace

HubOptions HubOptions::FromEnvironment() {
  const fs::path hub_home =
      PathOr({"HF_HOME"}, PathOr({"XDG_CACHE_HOME"}, UserHome() / ".cache") / "huggingface");
  HubOptions options;
  if (std::string endpoint = EnvironmentValue({"HF_ENDPOINT"}); !endpoint.empty()) {
    options.endpoint = endpoint.erase(endpoint.find_last_not_of('/') + 1);
  }
  options.cache = PathOr({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home / "hub");
  if (!IsOn({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) options.token = Token(hub_home);
  options.offline = IsOn({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
  options.ca_file = CaFile();
  options.ca_folder = EnvironmentValue({"SSL_CERT_DIR"});
  options.metadata_timeout = Seconds("HF_HUB_ETAG_TIMEOUT", options.metadata_timeout);
  options.download_timeout = Seconds("HF_HUB_DOWNLOAD_TIMEOUT", options.download_timeout);
  options.show_progress = !IsOn({"HF_HUB_DISABLE_PROGRESS_BARS"});
  return options;
}

}  // namespace plexus
