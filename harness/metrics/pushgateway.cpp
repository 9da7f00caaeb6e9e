#include "harness/metrics/pushgateway.hpp"

#include <curl/curl.h>

#include <array>
#include <cstring>
#include <thread>

#include <fmt/core.h>
#include <cereal/external/base64.hpp>

#include "collectives/support/environment.hpp"
#include "harness/metrics/exposition.hpp"
#include "harness/supervisor/interrupt.hpp"

namespace lockstep {
namespace {

constexpr int max_push_attempts = 3;
constexpr std::size_t max_reply_bytes = 300;

/// Returns the URL path that names a group. Every value is encoded as base64, because that is the
/// only form in which a value may hold a slash.
std::string group_path(Labels labels) {
  const auto segment = [](const std::string& name, const std::string& value) {
    std::string coded =
        cereal::base64::encode(reinterpret_cast<const unsigned char*>(value.data()), value.size());
    std::replace(coded.begin(), coded.end(), '+', '-');
    std::replace(coded.begin(), coded.end(), '/', '_');
    return fmt::format("/{}@base64/{}", name, coded.empty() ? "=" : coded);
  };
  const auto job = labels.extract("job");
  std::string path = "/metrics" + segment("job", job ? job.mapped() : "lockstep");
  for (const auto& [name, value] : labels) path += segment(name, value);
  return path;
}

class PushClient {
 public:
  struct PushError {
    std::string reason;
    bool retryable;
  };

  explicit PushClient(double timeout) {
    if (!curl_) throw EnvironmentError("cannot start libcurl");
    set(CURLOPT_CUSTOMREQUEST, "PUT");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_TIMEOUT_MS, std::max(1L, static_cast<long>(timeout * 1000)));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &keep_reply);
    set(CURLOPT_WRITEDATA, &reply_);
    if (nonempty_variable("no_proxy") == nullptr && nonempty_variable("NO_PROXY") == nullptr)
      set(CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    if (const char* file = nonempty_variable("LOCKSTEP_PUSH_CA")) set(CURLOPT_CAINFO, file);
    if (const char* token = nonempty_variable("LOCKSTEP_PUSH_TOKEN")) {
      // A token that was read from a file may end in a line break.
      set(CURLOPT_XOAUTH2_BEARER, std::string(token, std::strcspn(token, "\r\n")).c_str());
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    } else if (const char* user = nonempty_variable("LOCKSTEP_PUSH_USER")) {
      set(CURLOPT_USERNAME, user);
      set(CURLOPT_PASSWORD, nonempty_variable("LOCKSTEP_PUSH_PASSWORD"));
    }
  }

  std::optional<PushError> put(const std::string& url, const std::string& body) {
    reply_.clear();
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_POSTFIELDS, body.c_str());
    const CURLcode code = curl_easy_perform(curl_.get());
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
      return PushError{
          std::string(error_.data()) + "; LOCKSTEP_PUSH_CA names certificates to trust", false};
    if (code != CURLE_OK)
      return PushError{error_[0] != 0 ? error_.data() : curl_easy_strerror(code), true};

    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2) return std::nullopt;
    std::string reason = fmt::format("HTTP {} {}", status, printable(split(reply_, '\n')[0]));
    if (status == 401 || status == 403)
      reason += "; set LOCKSTEP_PUSH_USER and LOCKSTEP_PUSH_PASSWORD, or LOCKSTEP_PUSH_TOKEN";
    if (status / 100 == 3) reason += "; redirects are not followed, so give the final address";
    if (status == 404 || status == 405) reason += "; is it a Pushgateway?";
    return PushError{reason, status >= 500 || status == 408 || status == 429};
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  static std::size_t keep_reply(char* data, std::size_t /*one*/, std::size_t bytes, void* reply) {
    auto& text = *static_cast<std::string*>(reply);
    text.append(data, std::min(bytes, max_reply_bytes - text.size()));
    return bytes;
  }

  std::array<char, CURL_ERROR_SIZE> error_{};
  std::string reply_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{
      curl_slist_append(curl_slist_append(nullptr, "Expect:"),
                        "Content-Type: text/plain; version=0.0.4"),
      curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

Pushgateway::Pushgateway(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, 0);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  const std::string whole = url.find("://") == std::string::npos ? "http://" + url : url;
  // The address is not repeated in these messages, since it may hold a password.
  if (curl_url_set(parsed.get(), CURLUPART_URL, whole.c_str(), 0) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https") ||
      !part(CURLUPART_QUERY).empty() || !part(CURLUPART_FRAGMENT).empty()) {
    throw UsageError("expected the address of a Pushgateway, such as http://localhost:9091");
  }
  if (part(CURLUPART_PATH).find("/metrics/job") != std::string::npos)
    throw UsageError("leave out /metrics/job/...; --label job=NAME sets the job");
  const auto trimmed = [&] {
    std::string text = part(CURLUPART_URL);
    while (text.ends_with('/')) text.pop_back();
    const bool has_suffix = text.ends_with("/metrics") && part(CURLUPART_PATH) != "/";
    return has_suffix ? text.substr(0, text.rfind('/')) : text;
  };
  base_ = trimmed();
  for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD})
    curl_url_set(parsed.get(), secret, nullptr, 0);
  name_ = trimmed();
}

void Pushgateway::push(const std::vector<MetricGroup>& groups, double timeout) const {
  PushClient client(timeout);
  for (const MetricGroup& group : groups) {
    const std::string body = format_text({{.samples = group.samples}});
    for (int attempt = 1;; ++attempt) {
      throw_if_interrupted();
      const auto error = client.put(base_ + group_path(group.labels), body);
      if (!error) break;
      if (attempt == max_push_attempts || !error->retryable) {
        throw EnvironmentError(fmt::format("cannot push to {}, in {}: {}", name_,
                                           counted(static_cast<std::size_t>(attempt), "attempt"),
                                           error->reason));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(500 * attempt));
    }
  }
}

}  // namespace lockstep
