// Looking at a message before receiving it.
#include <array>

#include "harness.hpp"

namespace headway::test {
namespace {

bool waiting(int source, int tag, MPI_Status* status = MPI_STATUS_IGNORE) {
  int found = 0;
  MPI_Iprobe(source, tag, MPI_COMM_WORLD, &found, status);
  return found != 0;
}

void probe_finds_nothing() {
  check(!waiting(MPI_ANY_SOURCE, MPI_ANY_TAG), "found a message before any was sent");
  barrier();
  Exchange exchange(8, 0);
  MPI_Request send = exchange.start_send(right(), 1);
  MPI_Probe(left(), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  check(!waiting(left(), 2), "found a message with another tag");
  check(ranks() == 1 || !waiting(rank(), 1), "found a message from another rank");
  int found = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Improbe(left(), 2, MPI_COMM_WORLD, &found, &message, MPI_STATUS_IGNORE);
  check(found == 0, "claimed a message with another tag");
  exchange.receive(left(), 1);
  check(!waiting(left(), 1), "found a message that was received");
  wait_for(send);
  exchange.verify();
}

void probe_leaves_the_message() {
  for (int tag = 0; const int size : sizes()) {
    Exchange exchange(size, ++tag);
    MPI_Request send = exchange.start_send(right(), tag);
    MPI_Status status{};
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    check_status(status, left(), tag, size);
    status = {};
    check(waiting(left(), tag, &status), "a probe took the message");
    check_status(status, left(), tag, size);
    exchange.receive(left(), tag);
    wait_for(send);
    exchange.verify();
  }
}

// The message goes to whoever claimed it, and a receive in between gets the next.
void matched_probe(decltype(&MPI_Isend) start) {
  for (const int size : sizes()) {
    Exchange claimed(size, 1);
    Exchange next(size, 2);
    std::array<MPI_Request, 2> sends{};
    start(claimed.out(), size, MPI_BYTE, right(), 1, MPI_COMM_WORLD, sends.data());
    sends[1] = next.start_send(right(), 1);
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
    check_status(status, left(), 1, size);
    next.receive(left(), 1);
    status = {};
    MPI_Mrecv(claimed.in(), size, MPI_BYTE, &message, &status);
    check_status(status, left(), 1, size);
    wait_for(sends);
    claimed.verify();
    next.verify();
  }
}

void claims_received_backwards() {
  std::vector<Exchange> exchanges;
  std::vector<MPI_Request> requests;
  std::vector<MPI_Message> messages;
  for (const int size : sizes()) {
    requests.push_back(exchanges.emplace_back(size, size).start_send(right(), 1));
  }
  while (messages.size() < exchanges.size()) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    MPI_Improbe(left(), 1, MPI_COMM_WORLD, &found, &message, &status);
    if (found == 0) continue;
    check_status(status, left(), 1, exchanges[messages.size()].size());
    messages.push_back(message);
  }
  check(!waiting(left(), 1), "found a message that was claimed");
  for (std::size_t index = messages.size(); index-- > 0;) {
    MPI_Imrecv(exchanges[index].in(), exchanges[index].size(), MPI_BYTE, &messages[index],
               &requests.emplace_back());
  }
  wait_for(requests);
  for (const Exchange& exchange : exchanges) exchange.verify();
}

}  // namespace

Scenarios probe_scenarios() {
  return {
      {"finds_nothing", probe_finds_nothing},
      {"leaves_the_message", probe_leaves_the_message},
      {"matched", [] { matched_probe(MPI_Isend); }},
      {"matched_synchronous", [] { matched_probe(MPI_Issend); }},
      {"claims_received_backwards", claims_received_backwards},
  };
}

}  // namespace headway::test
