// Receives that end in an error entry: cancelled, or too short.
#include "harness.hpp"

namespace headway::test {
namespace {

bool cancel(MPI_Request& request) {
  MPI_Status status{};
  int cancelled = 0;
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

// Of three receives that are alike, the middle one goes.
void cancel_unmatched() {
  for (const int source : {left(), int{MPI_ANY_SOURCE}}) {
    for (const int size : {8, largest_size()}) {
      Exchange first(size, 1);
      Exchange last(size, 2);
      Bytes unused = blank(size);
      MPI_Request unwanted = MPI_REQUEST_NULL;
      std::vector requests = {first.post_receive(source, 1)};
      MPI_Irecv(unused.data(), size, MPI_BYTE, source, 1, MPI_COMM_WORLD, &unwanted);
      requests.push_back(last.post_receive(source, 1));
      check(cancel(unwanted), "a receive with no message was not cancelled");
      barrier();
      requests.push_back(first.start_send(right(), 1));
      requests.push_back(last.start_send(right(), 1));
      wait_for(requests);
      first.verify();
      last.verify();
      check_same(unused, blank(size));
    }
  }
}

// The cancellation may win or lose, but the message arrives exactly once.
void cancel_in_a_race() {
  for (int round = 0; round < scaled(200, 2000) / ranks(); ++round) {
    Exchange exchange(round % 2 == 0 ? 8 : 70'000, round);
    MPI_Request receive = exchange.post_receive(left(), round);
    MPI_Request send = exchange.start_send(right(), round);
    if (cancel(receive)) exchange.receive(left(), round);
    wait_for(send);
    exchange.verify();
  }
}

void cancel_too_late() {
  for (const int size : sizes()) {
    Exchange exchange(size, size);
    MPI_Request receive = exchange.post_receive(left(), 1);
    MPI_Ssend(exchange.out(), size, MPI_BYTE, right(), 1, MPI_COMM_WORLD);
    barrier();
    check(!cancel(receive), "a receive that had matched was cancelled");
    exchange.verify();
  }
}

void truncate_one(MPI_Comm communicator, int size, int room, bool posted_first) {
  Exchange message(size, size);
  Bytes in = blank(size);
  MPI_Request receive = MPI_REQUEST_NULL;
  if (posted_first) {
    MPI_Irecv(in.data(), room, MPI_BYTE, left(), 1, communicator, &receive);
    barrier();
  }
  MPI_Request send = message.start_send(right(), 1, communicator);
  if (!posted_first) {
    MPI_Probe(left(), 1, communicator, MPI_STATUS_IGNORE);
    MPI_Irecv(in.data(), room, MPI_BYTE, left(), 1, communicator, &receive);
  }

  MPI_Status status{};
  int error = MPI_SUCCESS;
  MPI_Error_class(MPI_Wait(&receive, &status), &error);
  check_equal(error, MPI_ERR_TRUNCATE);
  check_equal(status.MPI_SOURCE, left());
  check_equal(status.MPI_TAG, 1);
  check_equal(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
  check_same(std::span(in).first(static_cast<std::size_t>(room)), pattern(room, left(), size));
  check_same(std::span(in).subspan(static_cast<std::size_t>(room)), blank(size - room));
  count_exchanged(room, room);

  // No part of the long message is left to be mistaken for the next.
  Exchange next(100, room);
  send = next.start_send(right(), 1, communicator);
  check_status(next.receive(left(), 1, communicator), left(), 1, 100);
  check_equal(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
  next.verify();
}

void truncation(bool posted_first) {
  const Communicator communicator;
  MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN);
  // MPICH reports a request's failure to the world's handler.
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (const int size : {8, 20'000, largest_size()}) {
    for (const int room : {0, 4, size - 1}) truncate_one(communicator, size, room, posted_first);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

}  // namespace

Scenarios error_scenarios() {
  return {
      {"cancel_unmatched", cancel_unmatched},
      {"cancel_in_a_race", cancel_in_a_race},
      {"cancel_too_late", cancel_too_late},
      {"truncate_posted", [] { truncation(true); }},
      {"truncate_unexpected", [] { truncation(false); }},
  };
}

}  // namespace headway::test
