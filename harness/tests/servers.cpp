#include "harness/tests/servers.hpp"

#include <curl/curl.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "collectives/support/files.hpp"
#include "collectives/support/stopwatch.hpp"

namespace lockstep {
namespace {

template <class Condition>
void wait_for(const std::string& what, Condition condition) {
  for (const Stopwatch watch; !condition();
       std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    if (watch.seconds() > 60) throw std::runtime_error("timed out waiting for " + what);
  }
}

std::string escaped(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> coded(
      curl_easy_escape(nullptr, text.c_str(), 0), curl_free);
  return coded.get();
}

}  // namespace

Tool::Tool(std::vector<std::string> command, const std::string& input) {
  std::vector<char*> pointers;
  pointers.reserve(command.size() + 1);
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  const std::string log = folder_.write("log", "");
  pid_ = ::fork();
  if (pid_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(::open(input.c_str(), O_RDONLY), STDIN_FILENO);
  ::dup2(::open(log.c_str(), O_WRONLY), STDOUT_FILENO);
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  ::execvp(pointers[0], pointers.data());
  ::_exit(127);
}

Tool::~Tool() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  wait();
}

int Tool::wait() {
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void Tool::signal(int number) const {
  if (pid_ > 0) ::kill(pid_, number);
}

std::string Tool::output() const { return read_file(folder_ / "log", 1 << 26); }

bool is_installed(const std::string& program) {
  return Tool({"sh", "-c", "command -v \"$0\"", program}).wait() == 0;
}

std::string free_address() {
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket.get(), any, length) != 0 || ::getsockname(socket.get(), any, &length) != 0)
    throw std::runtime_error("no free port");
  return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

std::string http_get(const std::string& url) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  std::string body;
  const auto keep = +[](char* data, std::size_t, std::size_t bytes, void* into) {
    static_cast<std::string*>(into)->append(data, bytes);
    return bytes;
  };
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 20L);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, keep);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
  curl_easy_perform(curl.get());
  return body;
}

Gateway::Gateway(const std::string& web_config)
    : process({"prometheus-pushgateway", "--web.listen-address=" + address,
               "--persistence.file=", "--web.config.file=" + web_config}) {
  wait_for("the Pushgateway", [&] { return !http_get(url + "/-/ready").empty(); });
}

Prometheus::Prometheus(const std::string& address, const std::string& history) {
  const std::string data = folder_ / "data";
  if (!history.empty()) {
    Tool filler({"promtool", "tsdb", "create-blocks-from", "openmetrics", history, data});
    if (filler.wait() != 0) throw std::runtime_error(filler.output());
  }
  const std::string scraping =
      "scrape_configs:\n"
      "  - job_name: lockstep\n"
      "    honor_labels: true\n"
      "    scrape_interval: 200ms\n"
      "    static_configs: [{targets: ['" +
      address + "']}]\n";
  process_.emplace(std::vector<std::string>{
      "prometheus", "--config.file=" + folder_.write("config.yml", address.empty() ? "" : scraping),
      "--web.listen-address=" + address_, "--storage.tsdb.path=" + data,
      "--storage.tsdb.retention.time=100y"});
  wait_for("Prometheus",
           [&] { return http_get(address_ + "/-/ready").find("is Ready") != std::string::npos; });
}

Prometheus::Series Prometheus::query(const std::string& promql, const std::string& time) const {
  const JsonField answer = JsonField::parse(
      http_get(address_ + "/api/v1/query?query=" + escaped(promql) + "&time=" + time), promql);
  if (const auto error = answer.find("error")) throw std::runtime_error(error->text());
  Series all;
  for (const JsonField& item : answer["data"]["result"].items()) {
    Labels labels;
    for (const std::string& name : item["metric"].keys())
      labels[name] = item["metric"][name].text();
    all.emplace_back(labels, std::stod(item["value"].at(1).text()));
  }
  return all;
}

Prometheus::Series Prometheus::await(const std::string& promql) const {
  Series all;
  wait_for(promql, [&] { return !(all = query(promql)).empty(); });
  return all;
}

}  // namespace lockstep
