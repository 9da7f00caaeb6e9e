// The MPI functions that complete a request. Each wait is a loop of tests, so that the watchdog can
// tell a deadlock from slow work.

#include <numeric>

#include "collectives/backends/mpi/holdings.hpp"
#include "collectives/backends/mpi/layer.hpp"

namespace lockstep::mpi {
namespace {

int test_one(MPI_Request* request, int* done, MPI_Status* status) {
  MPI_Request handle = *request;
  MPI_Status own{};
  const int code = PMPI_Test(request, done, &own);
  if (*done != 0) {
    layer().completed(handle, own);
    if (status != MPI_STATUS_IGNORE) *status = own;
  }
  return code;
}

int wait_one(MPI_Request* request, MPI_Status* status) {
  for (;;) {
    int done = 0;
    const int code = test_one(request, &done, status);
    if (code != MPI_SUCCESS || done != 0) return code;
    layer().poll(layer().tracked(*request));
  }
}

/// MPI allows any single test to report a request as incomplete, so in strict mode the first test
/// of each request does.
bool pretends_incomplete(std::span<const MPI_Request> requests) {
  bool first = false;
  for (MPI_Request handle : requests) {
    Request* request = layer().tracked(handle);
    if (request != nullptr && !std::exchange(request->tested, true)) first = true;
  }
  return first && layer().strict();
}

/// In strict mode or with delays, this chooses at random among the requests that are ready.
int test_any(std::span<MPI_Request> requests, int* index, int* done, MPI_Status* status) {
  std::vector<std::size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  if (layer().adversarial()) layer().random().shuffle(order);
  std::vector<MPI_Request> shuffled;
  shuffled.reserve(order.size());
  for (const std::size_t i : order) shuffled.push_back(requests[i]);

  MPI_Status own{};
  const int code =
      PMPI_Testany(static_cast<int>(shuffled.size()), shuffled.data(), index, done, &own);
  if (*done == 0) return code;
  if (*index != MPI_UNDEFINED) {
    const auto chosen = static_cast<std::size_t>(*index);
    layer().completed(requests[order[chosen]], own);
    requests[order[chosen]] = shuffled[chosen];
    *index = static_cast<int>(order[chosen]);
  }
  if (status != MPI_STATUS_IGNORE) *status = own;
  return code;
}

int wait_any(const char* call, std::span<MPI_Request> requests, int* index, MPI_Status* status) {
  const Activity::Inside inside(layer().activity(), call);
  if (requests.size() > 1) layer().wait_for_competing_messages();
  for (;;) {
    int done = 0;
    const int code = test_any(requests, index, &done, status);
    if (code != MPI_SUCCESS || done != 0) return code;
    const auto open = std::find_if(requests.begin(), requests.end(), [](MPI_Request handle) {
      return layer().tracked(handle) != nullptr;
    });
    layer().poll(open == requests.end() ? nullptr : layer().tracked(*open));
  }
}

std::span<MPI_Request> span_of(MPI_Request* requests, int count) {
  return {requests, static_cast<std::size_t>(std::max(count, 0))};
}

MPI_Status* status_at(MPI_Status* statuses, int index) {
  return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}

/// MPI_Waitsome and MPI_Testsome may complete just one request, and here they always do.
void report_one(int index, int* outcount, int* indices) {
  *outcount = index == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
  if (index != MPI_UNDEFINED) indices[0] = index;
}

}  // namespace
}  // namespace lockstep::mpi

using namespace lockstep;
using namespace lockstep::mpi;

extern "C" {

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  if (!layer().follows_requests()) return PMPI_Wait(request, status);
  const Activity::Inside inside(layer().activity(), "MPI_Wait");
  layer().maybe_pause();
  return wait_one(request, status);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
  if (!layer().follows_requests()) return PMPI_Waitall(count, requests, statuses);
  const Activity::Inside inside(layer().activity(), "MPI_Waitall");
  layer().maybe_pause();
  int code = MPI_SUCCESS;
  for (int i = 0; i < count && code == MPI_SUCCESS; ++i) {
    code = wait_one(&requests[i], status_at(statuses, i));
  }
  return code;
}

int MPI_Waitany(int count, MPI_Request requests[], int* index, MPI_Status* status) {
  if (!layer().follows_requests()) return PMPI_Waitany(count, requests, index, status);
  return wait_any("MPI_Waitany", span_of(requests, count), index, status);
}

int MPI_Waitsome(int count, MPI_Request requests[], int* outcount, int indices[],
                 MPI_Status statuses[]) {
  if (!layer().follows_requests())
    return PMPI_Waitsome(count, requests, outcount, indices, statuses);
  int index = MPI_UNDEFINED;
  const int code = wait_any("MPI_Waitsome", span_of(requests, count), &index,
                            count > 0 ? status_at(statuses, 0) : MPI_STATUS_IGNORE);
  report_one(index, outcount, indices);
  return code;
}

int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  if (!layer().follows_requests()) return PMPI_Test(request, flag, status);
  const Activity::Inside inside(layer().activity(), "MPI_Test");
  *flag = 0;
  return pretends_incomplete({request, 1}) ? MPI_SUCCESS : test_one(request, flag, status);
}

int MPI_Testall(int count, MPI_Request requests[], int* flag, MPI_Status statuses[]) {
  if (!layer().follows_requests()) return PMPI_Testall(count, requests, flag, statuses);
  const Activity::Inside inside(layer().activity(), "MPI_Testall");
  *flag = 0;
  const auto users = span_of(requests, count);
  if (pretends_incomplete(users)) return MPI_SUCCESS;
  const std::vector<MPI_Request> handles(users.begin(), users.end());
  std::vector<MPI_Status> own(handles.size() + 1);
  const int code = PMPI_Testall(count, requests, flag, own.data());
  for (std::size_t i = 0; *flag != 0 && i < handles.size(); ++i) {
    layer().completed(handles[i], own[i]);
    if (statuses != MPI_STATUSES_IGNORE) statuses[i] = own[i];
  }
  return code;
}

int MPI_Testany(int count, MPI_Request requests[], int* index, int* flag, MPI_Status* status) {
  if (!layer().follows_requests()) return PMPI_Testany(count, requests, index, flag, status);
  const Activity::Inside inside(layer().activity(), "MPI_Testany");
  *flag = 0;
  *index = MPI_UNDEFINED;
  const auto users = span_of(requests, count);
  return pretends_incomplete(users) ? MPI_SUCCESS : test_any(users, index, flag, status);
}

int MPI_Testsome(int count, MPI_Request requests[], int* outcount, int indices[],
                 MPI_Status statuses[]) {
  if (!layer().follows_requests())
    return PMPI_Testsome(count, requests, outcount, indices, statuses);
  int index = MPI_UNDEFINED;
  int done = 0;
  const int code = MPI_Testany(count, requests, &index, &done,
                               count > 0 ? status_at(statuses, 0) : MPI_STATUS_IGNORE);
  *outcount = 0;
  if (done != 0) report_one(index, outcount, indices);
  return code;
}

int MPI_Request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  MPI_Status own{};
  const int code = PMPI_Request_get_status(request, flag, &own);
  if (*flag == 0) return code;
  if (status != MPI_STATUS_IGNORE) *status = own;
  layer().seen_complete(request, own);
  return code;
}

int MPI_Cancel(MPI_Request* request) {
  if (Request* record = layer().tracked(*request)) record->cancelled = true;
  return PMPI_Cancel(request);
}

int MPI_Request_free(MPI_Request* request) {
  layer().persistent.erase(*request);
  holdings().remove(Resource::request, *request);
  if (!layer().abandon(*request)) return PMPI_Request_free(request);
  *request = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

}  // extern "C"
