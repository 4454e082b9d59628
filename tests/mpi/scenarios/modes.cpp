// Every way to send, at every size.
#include <algorithm>
#include <array>

#include "harness.hpp"

namespace headway::test {
namespace {

using BlockingSend = decltype(&MPI_Send);
using RequestSend = decltype(&MPI_Isend);

// Room for MPI_Bsend to keep several messages: earlier ones may not have been released yet.
class AttachedBuffer {
 public:
  AttachedBuffer() { MPI_Buffer_attach(space_.data(), static_cast<int>(space_.size())); }
  AttachedBuffer(const AttachedBuffer&) = delete;
  AttachedBuffer& operator=(const AttachedBuffer&) = delete;
  ~AttachedBuffer() {
    void* address = nullptr;
    int size = 0;
    MPI_Buffer_detach(&address, &size);
  }

 private:
  Bytes space_ = blank(4 * largest_size() + (1 << 20));
};

void blocking(BlockingSend send) {
  for (const int size : sizes()) {
    Exchange exchange(size, size);
    MPI_Request receive = exchange.post_receive(left(), 1);
    barrier();  // A ready send needs its receive posted.
    send(exchange.out(), size, MPI_BYTE, right(), 1, MPI_COMM_WORLD);
    std::fill_n(exchange.out(), size, 0);  // The buffer is ours again.
    MPI_Status status{};
    MPI_Wait(&receive, &status);
    check_status(status, left(), 1, size);
    exchange.verify();
  }
}

void to_posted_receive(RequestSend start) {
  for (const int size : sizes()) {
    Exchange exchange(size, size);
    std::array requests = {exchange.post_receive(left(), 2), MPI_REQUEST_NULL};
    barrier();
    start(exchange.out(), size, MPI_BYTE, right(), 2, MPI_COMM_WORLD, &requests[1]);
    wait_for(requests);
    exchange.verify();
  }
}

void to_late_receive(RequestSend start) {
  for (const int size : sizes()) {
    Exchange exchange(size, size);
    MPI_Request send = MPI_REQUEST_NULL;
    start(exchange.out(), size, MPI_BYTE, right(), 3, MPI_COMM_WORLD, &send);
    barrier();
    check_status(exchange.receive(left(), 3), left(), 3, size);
    wait_for(send);
    exchange.verify();
  }
}

void persistent(RequestSend prepare) {
  for (const int size : sizes()) {
    Exchange exchange(size, 0);
    std::array<MPI_Request, 2> requests{};
    auto& [receive, send] = requests;
    MPI_Recv_init(exchange.in(), size, MPI_BYTE, left(), 4, MPI_COMM_WORLD, &receive);
    prepare(exchange.out(), size, MPI_BYTE, right(), 4, MPI_COMM_WORLD, &send);
    for (int round = 0; round < 2; ++round) {
      exchange.reseed(round);
      MPI_Start(&receive);
      barrier();
      MPI_Start(&send);
      wait_for(requests);
      exchange.verify();
    }
    for (MPI_Request& request : requests) MPI_Request_free(&request);
  }
}

void buffered(const std::function<void()>& scenario) {
  const AttachedBuffer buffer;
  scenario();
}

void synchronous_send_waits_for_its_match() {
  for (const int size : sizes()) {
    Exchange exchange(size, size);
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Issend(exchange.out(), size, MPI_BYTE, right(), 5, MPI_COMM_WORLD, &send);
    MPI_Probe(left(), 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    barrier();
    int done = 0;
    MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    check(done == 0, "a synchronous send completed with no receive");
    barrier();
    exchange.receive(left(), 5);
    wait_for(send);
    exchange.verify();
  }
}

void send_and_receive() {
  for (const int size : sizes()) {
    Exchange exchange(size, size);
    MPI_Status status{};
    MPI_Sendrecv(exchange.out(), size, MPI_BYTE, right(), 6, exchange.in(), size, MPI_BYTE, left(),
                 6, MPI_COMM_WORLD, &status);
    check_status(status, left(), 6, size);
    exchange.verify();

    exchange.reseed(size + 1);
    std::copy_n(exchange.out(), size, exchange.in());
    MPI_Sendrecv_replace(exchange.in(), size, MPI_BYTE, right(), 7, left(), 7, MPI_COMM_WORLD,
                         &status);
    check_status(status, left(), 7, size);
    exchange.verify();
  }
}

void to_self() {
  for (const int size : sizes()) {
    Exchange exchange(size, size, rank());
    MPI_Request request = exchange.start_send(rank(), 8);
    check_status(exchange.receive(rank(), 8), rank(), 8, size);
    wait_for(request);
    exchange.verify();

    exchange.reseed(size + 1);
    request = exchange.post_receive(rank(), 9);
    MPI_Ssend(exchange.out(), size, MPI_BYTE, rank(), 9, MPI_COMM_WORLD);
    wait_for(request);
    exchange.verify();
  }
}

}  // namespace

Scenarios mode_scenarios() {
  return {
      {"standard.blocking", [] { blocking(MPI_Send); }},
      {"standard.posted", [] { to_posted_receive(MPI_Isend); }},
      {"standard.late", [] { to_late_receive(MPI_Isend); }},
      {"standard.persistent", [] { persistent(MPI_Send_init); }},
      {"synchronous.blocking", [] { blocking(MPI_Ssend); }},
      {"synchronous.posted", [] { to_posted_receive(MPI_Issend); }},
      {"synchronous.late", [] { to_late_receive(MPI_Issend); }},
      {"synchronous.persistent", [] { persistent(MPI_Ssend_init); }},
      {"synchronous.waits_for_its_match", synchronous_send_waits_for_its_match},
      {"buffered.blocking", [] { buffered([] { blocking(MPI_Bsend); }); }},
      {"buffered.posted", [] { buffered([] { to_posted_receive(MPI_Ibsend); }); }},
      {"buffered.late", [] { buffered([] { to_late_receive(MPI_Ibsend); }); }},
      {"buffered.persistent", [] { buffered([] { persistent(MPI_Bsend_init); }); }},
      {"ready.blocking", [] { blocking(MPI_Rsend); }},
      {"ready.posted", [] { to_posted_receive(MPI_Irsend); }},
      {"ready.persistent", [] { persistent(MPI_Rsend_init); }},
      {"send_and_receive", send_and_receive},
      {"to_self", to_self},
  };
}

}  // namespace headway::test
