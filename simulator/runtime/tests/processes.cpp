#include "simulator/runtime/tests/processes.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

namespace lockstep::sim::testing {
namespace {

constexpr unsigned seconds_for_a_test = 120;

std::vector<Incident> heard;

pid_t start(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child != 0) return child;
  ::alarm(seconds_for_a_test);
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  for (const Incident& incident : heard) ADD_FAILURE() << incident.message;
  std::exit(::testing::Test::HasFailure() ? 1 : 0);
}

void expect_success(pid_t child) {
  int status = 0;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace

std::string alone(const std::function<void()>& body) {
  ::testing::internal::CaptureStderr();
  expect_success(start(body));
  return ::testing::internal::GetCapturedStderr();
}

void on_ranks(int world, const std::function<void(int rank)>& body) {
  // The name is too long for a socket's address.
  std::string folder = ::testing::TempDir() + std::string(120, 'r') + "XXXXXX";
  ASSERT_NE(::mkdtemp(folder.data()), nullptr);
  std::vector<pid_t> ranks;
  for (int rank = world - 1; rank >= 0; --rank) {
    ranks.push_back(start([&] {
      join({LOCKSTEP_SIMULATOR, folder, rank, world,
            [](const Incident& incident, const Report& /*report*/) { heard.push_back(incident); }});
      EXPECT_OK(cudaSetDevice(rank));
      body(rank);
    }));
  }
  for (const pid_t rank : ranks) expect_success(rank);
  std::filesystem::remove_all(folder);
}

std::vector<Incident> take_incidents() { return std::exchange(heard, {}); }

std::string take_incident(Incident::Kind kind) {
  const std::vector<Incident> incidents = take_incidents();
  EXPECT_EQ(incidents.size(), 1);
  std::string text = incidents.at(0).message;
  for (const std::string& note : incidents[0].notes) text += "\n" + note;
  EXPECT_EQ(incidents[0].kind, kind) << text;
  return text;
}

int* zeros_on_gpu(std::size_t count) {
  void* start = nullptr;
  EXPECT_OK(cudaMalloc(&start, count * sizeof(int)));
  EXPECT_OK(cudaMemset(start, 0, count * sizeof(int)));
  EXPECT_OK(cudaStreamSynchronize(nullptr));
  return static_cast<int*>(start);
}

int* pinned_zero() {
  void* start = nullptr;
  EXPECT_OK(cudaMallocHost(&start, sizeof(int)));
  return new (start) int(0);
}

int read_word(const int* on_gpu) {
  int value = -1;
  EXPECT_OK(cudaMemcpy(&value, on_gpu, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

cudaStream_t new_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  EXPECT_OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

cudaEvent_t new_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  EXPECT_OK(cudaEventCreateWithFlags(&event, flags));
  return event;
}

std::vector<int*> share(int* own, int rank) {
  cudaIpcMemHandle_t handle{};
  EXPECT_OK(cudaIpcGetMemHandle(&handle, own));
  const std::string all = gather({handle.reserved, sizeof handle});
  std::vector<int*> pointers;
  for (std::size_t at = 0; at < all.size(); at += sizeof handle) {
    all.copy(handle.reserved, sizeof handle, at);
    void* start = own;
    if (std::ssize(pointers) != rank) {
      EXPECT_OK(cudaIpcOpenMemHandle(&start, handle, cudaIpcMemLazyEnablePeerAccess));
    }
    pointers.push_back(static_cast<int*>(start));
  }
  return pointers;
}

bool is_held_up(cudaStream_t stream) {
  for (int i = 0; i < 20; ++i) {
    if (cudaStreamQuery(stream) != cudaErrorNotReady) return false;
  }
  return true;
}

}  // namespace lockstep::sim::testing
