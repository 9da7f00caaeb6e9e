// A transport over MPI's point-to-point calls. Each exchange posts its requests and waits for them
// all.

#include "collectives/backends/mpi/layer.hpp"
#include "collectives/backends/mpi/session.hpp"

namespace lockstep::mpi {
namespace {

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(Comm comm) : comm_(std::move(comm)) {}

  int rank() const override { return comm_.rank(); }
  int world() const override { return comm_.size(); }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives,
                Traffic& sent) override {
    Activity& activity = layer().activity();
    const Activity::Inside inside(activity, "an exchange");
    pieces_.clear();
    for (const auto& [peer, data] : receives) post(Activity::Direction::receiving, peer, data);
    for (const auto& [peer, data] : sends) {
      post(Activity::Direction::sending, peer, data);
      sent[static_cast<std::size_t>(peer)] += {data.size(), 1};
    }
    for (Piece& piece : pieces_) {
      for (int done = 0; PMPI_Test(&piece.request, &done, MPI_STATUS_IGNORE), done == 0;) {
        activity.poll(piece.direction, piece.peer, piece.bytes);
      }
      activity.transfer();
    }
  }

  std::unique_ptr<Transport> split(int colour, int key) override {
    const Activity::Inside inside(layer().activity(), "MPI_Comm_split");
    return std::make_unique<MpiTransport>(comm_.split(colour, key));
  }

 private:
  struct Piece {
    Activity::Direction direction;
    int peer;
    std::size_t bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  /// Posts a transfer in pieces of at most 1 GiB, because MPI's counts are ints.
  void post(Activity::Direction direction, int peer, ConstBytes data) {
    constexpr std::size_t max_piece_bytes = std::size_t{1} << 30;
    constexpr int tag = 0;
    for (std::size_t offset = 0; offset < data.size(); offset += max_piece_bytes) {
      pieces_.push_back({direction, peer, std::min(max_piece_bytes, data.size() - offset)});
      void* start = const_cast<std::byte*>(data.data()) + offset;
      const auto length = static_cast<int>(pieces_.back().bytes);
      if (direction == Activity::Direction::sending) {
        PMPI_Isend(start, length, MPI_BYTE, peer, tag, comm_.get(), &pieces_.back().request);
      } else {
        PMPI_Irecv(start, length, MPI_BYTE, peer, tag, comm_.get(), &pieces_.back().request);
      }
    }
  }

  Comm comm_;
  std::vector<Piece> pieces_;
};

}  // namespace

std::unique_ptr<Transport> Session::transport() {
  return std::make_unique<MpiTransport>(Comm().split(0, rank_));
}

}  // namespace lockstep::mpi
