// Traffic and checks that the tests behind the strict layer share.
#pragma once

#include "verbs/fixture.hpp"
#include "verbs/strict/strict.hpp"
#include "verbs/transfer.hpp"

#include <cstddef>
#include <vector>

namespace headway::test {

// The same settings, but TCP may stand in for verbs.
Settings or_tcp(Settings settings);

// Connects `from` to `at`, where `to` listens, over whichever transport they agree on.
Link link_anyhow(Worker& from, Worker& to, const std::string& at);

// Why verbs was passed over for `link`, as both sides tell it.
std::string refusals(const Link& link);

// Puts `size` bytes into a new region of `owner`, gets them back, and checks both.
void put_and_get(Peer peer, Worker& owner, std::size_t size);

// Starts `messages` of mixed sizes each way on every link at once, then receives and checks them.
void flood(const std::vector<Link>& links, std::size_t messages);

// Whether every verbs object of this process comes to be destroyed.
testing::AssertionResult nothing_is_left();

}  // namespace headway::test
