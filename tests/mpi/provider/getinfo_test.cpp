// fi_getinfo(3): what the provider offers, and how it matches hints.
#include <sstream>

#include "support/process.hpp"
#include "traffic.hpp"

namespace headway::test {
namespace {

constexpr std::uint64_t modifiers = FI_SEND | FI_RECV | FI_READ | FI_WRITE | remote_access;
constexpr std::uint64_t both_comms = FI_LOCAL_COMM | FI_REMOTE_COMM;

int answer_to(const fi_info* hints, std::uint32_t version = api_version) {
  Info info;
  const int result = fi_getinfo(version, nullptr, nullptr, 0, hints, info.out());
  expect_eq(info == nullptr, result != 0);
  return result;
}

// Calls `visit` with hints that each ask for one thing that the provider lacks.
void for_each_impossible_hint(void (*visit)(const fi_info*, Where)) {
  Info hints = hints_for();
  const auto with = [&]<class Field>(Field& field, std::type_identity_t<Field> value,
                                     Where where = Where::current()) {
    const Field before = std::exchange(field, value);
    visit(hints, where);
    field = before;
  };
  std::string other_name = "other";
  for (const std::uint64_t cap :
       {FI_MULTICAST, FI_COLLECTIVE, FI_TRIGGER, FI_FENCE, FI_HMEM, FI_VARIABLE_MSG, FI_RMA_PMEM,
        FI_SOURCE_ERR, FI_SHARED_AV, FI_RMA_EVENT, FI_NAMED_RX_CTX}) {
    with(hints->caps, usual_caps | cap);
  }
  with(hints->addr_format, FI_SOCKADDR_IN);
  with(hints->addr_format, FI_ADDR_STR);
  with(hints->fabric_attr->name, other_name.data());

  fi_ep_attr& ep = *hints->ep_attr;
  with(ep.type, FI_EP_MSG);
  with(ep.type, FI_EP_DGRAM);
  with(ep.protocol, FI_PROTO_SOCK_TCP);
  with(ep.protocol_version, 1000);
  with(ep.max_order_raw_size, SIZE_MAX);
  with(ep.max_order_war_size, SIZE_MAX);
  with(ep.max_order_waw_size, SIZE_MAX);
  with(ep.tx_ctx_cnt, 2);
  with(ep.tx_ctx_cnt, FI_SHARED_CONTEXT);
  with(ep.rx_ctx_cnt, 2);
  with(ep.auth_key_size, 8);

  fi_domain_attr& domain = *hints->domain_attr;
  with(domain.name, other_name.data());
  with(domain.mr_mode, FI_MR_BASIC);
  with(domain.caps, FI_SHARED_AV);
  with(domain.auth_key_size, 8);

  fi_tx_attr& tx = *hints->tx_attr;
  with(tx.caps, FI_MSG | FI_FENCE);
  with(tx.op_flags, FI_COMMIT_COMPLETE);
  with(tx.op_flags, FI_MULTICAST);
  with(tx.msg_order, FI_ORDER_SAW);
  with(tx.size, SIZE_MAX);
  with(tx.comp_order, FI_ORDER_STRICT);

  fi_rx_attr& rx = *hints->rx_attr;
  with(rx.caps, FI_RMA | FI_RMA_EVENT);
  with(rx.op_flags, FI_PEEK);
  with(rx.msg_order, FI_ORDER_SAW);
  with(rx.size, SIZE_MAX);
  with(rx.comp_order, FI_ORDER_STRICT);
}

TEST(GetInfo, WithoutHintsOffersEverything) {
  const Info info = query(nullptr);
  expect(info->next == nullptr);
  EXPECT_STREQ(info->fabric_attr->prov_name, "headway");
  EXPECT_STREQ(info->fabric_attr->name, "headway");
  EXPECT_STREQ(info->domain_attr->name, "headway");
  expect_eq(info->fabric_attr->api_version, api_version);
  expect_eq(info->caps, usual_caps | modifiers | both_comms);
  expect_eq(info->mode | info->tx_attr->mode | info->rx_attr->mode | info->domain_attr->mode, 0);
  expect_eq(info->addr_format, FI_FORMAT_UNSPEC);
  expect(info->dest_addr == nullptr);

  expect_eq(info->ep_attr->type, FI_EP_RDM);
  expect_eq(info->ep_attr->max_msg_size, (std::uint64_t{1} << 40U) - 1);
  expect_eq(info->ep_attr->mem_tag_format >> 63U, 1);
  expect_eq(info->ep_attr->msg_prefix_size, 0);

  const fi_domain_attr& domain = *info->domain_attr;
  expect_eq(domain.threading, FI_THREAD_SAFE);
  expect_eq(domain.data_progress, FI_PROGRESS_AUTO);
  expect_eq(domain.resource_mgmt, FI_RM_ENABLED);
  expect_eq(domain.caps, both_comms);
  expect_eq(domain.mr_mode, 0);
  expect_eq(domain.mr_key_size, 8);
  expect_eq(domain.cq_data_size, 8);
  expect_eq(domain.mr_iov_limit, 1024);
  expect_eq(domain.max_ep_tx_ctx, 1);
  expect_eq(domain.max_ep_rx_ctx, 1);
  expect_eq(domain.max_ep_stx_ctx, 0);
  expect(domain.max_ep_srx_ctx > 0);

  expect_eq(info->tx_attr->inject_size, inject_size);
  expect_eq(info->tx_attr->iov_limit, iov_limit);
  expect_eq(info->rx_attr->iov_limit, iov_limit);
  expect_eq(info->tx_attr->rma_iov_limit, 1);
  expect_eq(info->tx_attr->caps & ~info->caps, 0);
  expect_eq(info->rx_attr->caps & ~info->caps, 0);
  expect_eq(info->tx_attr->caps & modifiers, FI_SEND | FI_READ | FI_WRITE);
  expect_eq(info->rx_attr->caps & modifiers, FI_RECV | remote_access);
}

TEST(GetInfo, AcceptsItsOwnAnswerAsHints) {
  const Info first = query(nullptr);
  const std::string expected = fi_tostr(first, FI_TYPE_INFO);
  EXPECT_EQ(fi_tostr(query(first), FI_TYPE_INFO), expected);
}

TEST(GetInfo, AcceptsHintsWithoutAttributes) {
  fi_info bare{};
  expect_eq(query(&bare)->caps & primary_caps, primary_caps);
}

TEST(GetInfo, GivesOnlyThePrimaryCapabilitiesAskedFor) {
  const auto given = [](std::uint64_t asked) {
    const Info info = query(hints_for(asked));
    expect_eq((info->tx_attr->caps | info->rx_attr->caps) & ~info->caps, 0);
    return info->caps & (primary_caps | modifiers);
  };
  expect_eq(given(FI_MSG), FI_MSG | FI_SEND | FI_RECV);
  expect_eq(given(FI_MSG | FI_SEND), FI_MSG | FI_SEND);
  expect_eq(given(FI_TAGGED | FI_DIRECTED_RECV), FI_TAGGED | FI_DIRECTED_RECV | FI_SEND | FI_RECV);
  expect_eq(given(FI_RMA), FI_RMA | FI_READ | FI_WRITE | remote_access);
  expect_eq(given(FI_ATOMIC | FI_REMOTE_WRITE), FI_ATOMIC | FI_REMOTE_WRITE);
  expect_eq(given(0), primary_caps | modifiers);
}

TEST(GetInfo, EchoesTheLevelsAskedFor) {
  const Info hints = hints_for();
  fi_domain_attr& asked = *hints->domain_attr;
  for (const fi_threading level : {FI_THREAD_SAFE, FI_THREAD_FID, FI_THREAD_DOMAIN,
                                   FI_THREAD_COMPLETION, FI_THREAD_ENDPOINT}) {
    asked.threading = level;
    expect_eq(query(hints)->domain_attr->threading, level);
  }
  for (const fi_progress progress : {FI_PROGRESS_AUTO, FI_PROGRESS_MANUAL}) {
    asked.control_progress = asked.data_progress = progress;
    expect_eq(query(hints)->domain_attr->control_progress, progress);
    expect_eq(query(hints)->domain_attr->data_progress, progress);
  }
  for (const fi_av_type type : {FI_AV_MAP, FI_AV_TABLE}) {
    asked.av_type = type;
    expect_eq(query(hints)->domain_attr->av_type, type);
  }
  hints->tx_attr->op_flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
  hints->rx_attr->op_flags = FI_COMPLETION | FI_MULTI_RECV;
  hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
  hints->ep_attr->mem_tag_format = 0x30ff;
  const Info info = query(hints);
  expect_eq(info->tx_attr->op_flags, hints->tx_attr->op_flags);
  expect_eq(info->rx_attr->op_flags, hints->rx_attr->op_flags);
  expect_eq(info->ep_attr->rx_ctx_cnt, FI_SHARED_CONTEXT);
  expect_eq(info->ep_attr->mem_tag_format, 0x30ff);
}

TEST(GetInfo, ClearsTheModesThatTheCallerOffers) {
  const Info hints = hints_for();
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV | FI_RX_CQ_DATA | FI_MSG_PREFIX;
  hints->tx_attr->mode = hints->rx_attr->mode = hints->mode;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  const Info info = query(hints);
  expect_eq(info->mode | info->tx_attr->mode | info->rx_attr->mode, 0);
  expect_eq(info->domain_attr->mr_mode, 0);
}

TEST(GetInfo, OrdersRmaOnlyWhenAsked) {
  constexpr std::uint64_t always = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
                                   FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
  const Info hints = hints_for();
  expect_eq(query(hints)->tx_attr->msg_order, always);
  expect_eq(query(hints)->rx_attr->msg_order, always);
  for (const std::uint64_t order :
       {FI_ORDER_RAR, FI_ORDER_RAW, FI_ORDER_WAR, FI_ORDER_WAW, FI_ORDER_RMA_RAR, FI_ORDER_RMA_RAW,
        FI_ORDER_RMA_WAR, FI_ORDER_RMA_WAW}) {
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = order;
    const Info info = query(hints);
    expect_eq(info->tx_attr->msg_order & info->rx_attr->msg_order & (always | order),
              always | order);
  }
}

TEST(GetInfo, ServesOldVersionsOfTheApi) {
  const Info hints = hints_for();
  for (const std::uint32_t minor : {0U, 4U, 5U, 9U}) {
    Info info;
    must(fi_getinfo(FI_VERSION(1U, minor), nullptr, nullptr, 0, hints, info.out()));
    expect_eq(info->domain_attr->mr_mode, minor < 5 ? FI_MR_SCALABLE : 0);
    const Node node(std::move(info));
    const Port port(node);
  }
  hints->domain_attr->mr_mode = FI_MR_SCALABLE;
  expect_eq(answer_to(hints, FI_VERSION(1, 4)), 0);
  expect_eq(answer_to(hints), 0);
  hints->domain_attr->mr_mode = FI_MR_BASIC;
  expect_eq(answer_to(hints, FI_VERSION(1, 4)), -FI_ENODATA);
}

TEST(GetInfo, ServesTheVersionOfTheLoadedLibrary) {
  expect_eq(answer_to(hints_for(), fi_version()), 0);
}

TEST(GetInfo, GrantsEachLimitAndNoMore) {
  const Info offer = query(nullptr);
  const Info hints = hints_for();
  const auto limit = [&]<class Attributes>(Attributes* fi_info::*group,
                                           std::size_t Attributes::*field,
                                           Where where = Where::current()) {
    const std::size_t most = (*offer).*group->*field;
    std::size_t& asked = (*hints).*group->*field;
    asked = most;
    expect((*query(hints, nullptr, nullptr, 0, where)).*group->*field >= most, where);
    ++asked;
    if (most != SIZE_MAX) expect_eq(answer_to(hints), -FI_ENODATA, where);
    asked = 0;
  };
  limit(&fi_info::tx_attr, &fi_tx_attr::inject_size);
  limit(&fi_info::tx_attr, &fi_tx_attr::iov_limit);
  limit(&fi_info::tx_attr, &fi_tx_attr::rma_iov_limit);
  limit(&fi_info::rx_attr, &fi_rx_attr::iov_limit);
  limit(&fi_info::ep_attr, &fi_ep_attr::max_msg_size);
  limit(&fi_info::domain_attr, &fi_domain_attr::mr_key_size);
  limit(&fi_info::domain_attr, &fi_domain_attr::cq_data_size);
  limit(&fi_info::domain_attr, &fi_domain_attr::cq_cnt);
  limit(&fi_info::domain_attr, &fi_domain_attr::ep_cnt);
  limit(&fi_info::domain_attr, &fi_domain_attr::tx_ctx_cnt);
  limit(&fi_info::domain_attr, &fi_domain_attr::rx_ctx_cnt);
  limit(&fi_info::domain_attr, &fi_domain_attr::max_ep_tx_ctx);
  limit(&fi_info::domain_attr, &fi_domain_attr::max_ep_rx_ctx);
  limit(&fi_info::domain_attr, &fi_domain_attr::max_ep_stx_ctx);
  limit(&fi_info::domain_attr, &fi_domain_attr::max_ep_srx_ctx);
  limit(&fi_info::domain_attr, &fi_domain_attr::cntr_cnt);
  limit(&fi_info::domain_attr, &fi_domain_attr::mr_iov_limit);
  limit(&fi_info::domain_attr, &fi_domain_attr::mr_cnt);
  limit(&fi_info::domain_attr, &fi_domain_attr::max_err_data);
}

TEST(GetInfo, GivesDeeperQueuesIfAsked) {
  const Info hints = query(nullptr);
  hints->tx_attr->size *= 4;
  hints->rx_attr->size *= 4;
  expect(query(hints)->tx_attr->size >= hints->tx_attr->size);
  expect(query(hints)->rx_attr->size >= hints->rx_attr->size);
}

TEST(GetInfo, RefusesImpossibleHints) {
  for_each_impossible_hint(
      [](const fi_info* hints, Where where) { expect_eq(answer_to(hints), -FI_ENODATA, where); });
}

// The provider's own lines in libfabric's log, as it answers `hints`.
std::string logged_for(const fi_info* hints) {
  testing::internal::CaptureStderr();
  answer_to(hints);
  std::istringstream log(testing::internal::GetCapturedStderr());
  std::string lines;
  for (std::string line; std::getline(log, line);) {
    // The layers ofi_rxm and ofi_rxd ask with hints of their own.
    const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
    if (has(":headway:") && !has(":ofi_rx")) lines += line + '\n';
  }
  return lines;
}

TEST(GetInfo, LogsWhyItRefuses) {
  // libfabric reads its log level once, so this takes a new process.
  const Variable level("FI_LOG_LEVEL", "info");
  if (Process::parent() == nullptr) return Process::spawn().join();
  logged_for(nullptr);
  const Info hints = hints_for();
  EXPECT_EQ(logged_for(hints), "");
  hints->tx_attr->inject_size = inject_size + 1;
  expect_contains(logged_for(hints), "inject_size");
  expect_contains(logged_for(hints_for(FI_MSG | FI_HMEM)), "FI_HMEM");
  for_each_impossible_hint(
      [](const fi_info* refused, Where where) { expect(!logged_for(refused).empty(), where); });
}

}  // namespace
}  // namespace headway::test
