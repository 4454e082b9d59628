// fi_atomic(3).
#include <algorithm>
#include <random>

#include "traffic.hpp"

namespace headway::test {
namespace {

constexpr std::size_t most_elements = 256;
constexpr std::array atomic_types{FI_INT32, FI_UINT32, FI_INT64, FI_UINT64};
constexpr std::array updates{FI_MIN, FI_MAX, FI_SUM, FI_BOR, FI_BAND, FI_BXOR, FI_ATOMIC_WRITE};
// As fi_query_atomic names them.
constexpr std::array<std::uint64_t, 3> families{0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC};

std::size_t width_of(fi_datatype type) { return type == FI_INT32 || type == FI_UINT32 ? 4 : 8; }

bool is_offered(std::uint64_t family, fi_datatype type, fi_op op) {
  if (std::ranges::count(atomic_types, type) == 0) return false;
  if (family == FI_COMPARE_ATOMIC) return op == FI_CSWAP;
  return std::ranges::count(updates, op) != 0 || (family != 0 && op == FI_ATOMIC_READ);
}

// The manual's definitions, on elements widened to 64 bits.
std::uint64_t model(fi_datatype type, fi_op op, std::uint64_t target, std::uint64_t operand,
                    std::uint64_t compare) {
  const bool is_signed = type == FI_INT32 || type == FI_INT64;
  const std::uint64_t sign = is_signed ? 1ULL << (8 * width_of(type) - 1) : 0;
  const bool less = (operand ^ sign) < (target ^ sign);
  switch (op) {
    case FI_MIN: return less ? operand : target;
    case FI_MAX: return less ? target : operand;
    case FI_SUM: return target + operand;
    case FI_BOR: return target | operand;
    case FI_BAND: return target & operand;
    case FI_BXOR: return target ^ operand;
    case FI_ATOMIC_WRITE: return operand;
    case FI_CSWAP: return compare == target ? operand : target;
    default: return target;
  }
}

class Atomics : public Pair {
 protected:
  enum class Form { plain, vector, message };
  struct Call {
    std::uint64_t family = 0;
    Form form = Form::plain;
    fi_datatype type = FI_UINT64;
    fi_op op = FI_SUM;
    std::size_t count = 1;
    std::uint64_t offset = 0;
    std::uint64_t key = 1;
    std::uint64_t flags = 0;
  };

  ssize_t post(const Call& call);
  void check_against_model(const Call& call);

  static constexpr std::size_t room = (most_elements + 1) * 8;
  Bytes operands{room};
  Bytes compares{room};
  Bytes results{room};
  Owned<fid_mr> region = there.expose(in.first(room), 1);
  std::mt19937_64 random{seed};
};
OVER_EACH_TRANSPORT(Atomics);

ssize_t Atomics::post(const Call& call) {
  const auto [family, form, type, op, count, offset, key, flags] = call;
  // Each vector is cut in a different place.
  const auto cut = [&](const Bytes& bytes, std::size_t at) {
    return std::array<fi_ioc, 2>{
        {{bytes.begin(), at}, {bytes.begin() + at * width_of(call.type), call.count - at}}};
  };
  auto from = cut(operands, count / 2);
  const auto against = cut(compares, count / 3);
  auto into = cut(results, count / 4);
  if (op == FI_ATOMIC_READ) from[0].addr = from[1].addr = nullptr;
  const fi_rma_ioc remote{offset, count, key};
  const fi_msg_atomic message{from.data(), nullptr, 2, to_b, &remote, 1, type, op, context(1), 0};
  if (family == 0) {
    if (form == Form::message) return fi_atomicmsg(a, &message, flags);
    return form == Form::vector
               ? fi_atomicv(a, from.data(), nullptr, 2, to_b, offset, key, type, op, context(1))
               : fi_atomic(a, from[0].addr, count, nullptr, to_b, offset, key, type, op,
                           context(1));
  }
  if (family == FI_FETCH_ATOMIC) {
    if (form == Form::message)
      return fi_fetch_atomicmsg(a, &message, into.data(), nullptr, 2, flags);
    return form == Form::vector ? fi_fetch_atomicv(a, from.data(), nullptr, 2, into.data(), nullptr,
                                                   2, to_b, offset, key, type, op, context(1))
                                : fi_fetch_atomic(a, from[0].addr, count, nullptr, results.begin(),
                                                  nullptr, to_b, offset, key, type, op, context(1));
  }
  if (form == Form::message) {
    return fi_compare_atomicmsg(a, &message, against.data(), nullptr, 2, into.data(), nullptr, 2,
                                flags);
  }
  return form == Form::vector
             ? fi_compare_atomicv(a, from.data(), nullptr, 2, against.data(), nullptr, 2,
                                  into.data(), nullptr, 2, to_b, offset, key, type, op, context(1))
             : fi_compare_atomic(a, from[0].addr, count, nullptr, compares.begin(), nullptr,
                                 results.begin(), nullptr, to_b, offset, key, type, op, context(1));
}

void Atomics::check_against_model(const Call& call) {
  SCOPED_TRACE(testing::Message() << "family " << call.family << ", form "
                                  << static_cast<int>(call.form) << ", type " << call.type
                                  << ", op " << call.op << ", count " << call.count);
  const std::size_t width = width_of(call.type);
  const std::size_t size = call.count * width;
  const Bytes before(size);
  const Bytes after(size);
  for (std::size_t at = 0; at < size; at += width) {
    const auto draw = [&] { return random() >> (64 - 8 * width); };
    const std::uint64_t target = draw();
    const std::uint64_t operand = draw();
    const std::uint64_t compare = draw() % 2 == 0 ? target : draw();
    const std::uint64_t outcome = model(call.type, call.op, target, operand, compare);
    const auto store = [&](const Bytes& bytes, std::uint64_t value) {
      const auto narrow = static_cast<std::uint32_t>(value);
      width == 4 ? memcpy(bytes.begin() + at, &narrow, 4) : memcpy(bytes.begin() + at, &value, 8);
    };
    store(before, target);
    store(operands, operand);
    store(compares, compare);
    store(after, outcome);
  }
  wipe(results);
  wipe(in.first(room));
  memcpy(in.begin() + call.offset, before.begin(), size);
  must(post(call));
  expect_eq(completed(a.tx, 1).flags, FI_ATOMIC | (call.family == 0 ? FI_WRITE : FI_READ));
  expect_eq(memcmp(in.begin() + call.offset, after.begin(), size), 0);
  expect(untouched(in.first(call.offset)));
  expect(untouched(in.from(call.offset + size).first(8)));
  if (call.family != 0) expect_eq(memcmp(results.begin(), before.begin(), size), 0);
  expect(untouched(results.from(call.family == 0 ? 0 : size)));
}

TEST_P(Atomics, EveryOperationInEveryFormFollowsTheModel) {
  for (const std::uint64_t family : families) {
    for (const fi_datatype type : atomic_types) {
      for (int number = 0; number < FI_ATOMIC_OP_LAST; ++number) {
        const auto op = static_cast<fi_op>(number);
        if (!is_offered(family, type, op)) continue;
        for (const Form form : {Form::plain, Form::vector, Form::message}) {
          check_against_model({family, form, type, op, 1, width_of(type)});
          check_against_model({family, form, type, op, 13, width_of(type)});
        }
      }
    }
    const fi_op op = family == FI_COMPARE_ATOMIC ? FI_CSWAP : FI_SUM;
    check_against_model({.family = family, .op = op, .count = most_elements});
  }
}

TEST_P(Atomics, QueriesAndCallsAgreeOnWhatIsOffered) {
  const std::array valid_calls{fi_atomicvalid, fi_fetch_atomicvalid, fi_compare_atomicvalid};
  for (std::size_t index = 0; index < families.size(); ++index) {
    for (int pair = 0; pair < (FI_UINT128 + 1) * FI_ATOMIC_OP_LAST; ++pair) {
      const std::uint64_t family = families.at(index);
      const auto type = static_cast<fi_datatype>(pair / FI_ATOMIC_OP_LAST);
      const auto op = static_cast<fi_op>(pair % FI_ATOMIC_OP_LAST);
      const int expected = is_offered(family, type, op) ? 0 : -FI_EOPNOTSUPP;
      std::size_t count = 0;
      fi_atomic_attr attributes{};
      expect_eq(valid_calls.at(index)(a, type, op, &count), expected);
      expect_eq(fi_query_atomic(here.domain, type, op, &attributes, family), expected);
      if (expected != 0) {
        expect_eq(post({.family = family, .type = type, .op = op}), expected);
        continue;
      }
      expect_eq(count, most_elements);
      expect_eq(attributes.count, most_elements);
      expect_eq(attributes.size, width_of(type));
    }
  }
  fi_atomic_attr attributes{};
  expect_eq(fi_query_atomic(here.domain, FI_UINT64, FI_SUM, &attributes, FI_TAGGED),
            -FI_EOPNOTSUPP);
  expect_eq(fi_query_atomic(here.domain, FI_UINT64, FI_SUM, &attributes,
                            FI_FETCH_ATOMIC | FI_COMPARE_ATOMIC),
            -FI_EBADFLAGS);
}

TEST_P(Atomics, InjectionsFreeTheirOperandsAndKeepTheirOrder) {
  std::uint64_t value = 5;
  must(fi_inject_atomic(a, &value, 1, to_b, 0, 1, FI_UINT64, FI_ATOMIC_WRITE));
  for (value = 1; value <= 100; ++value) {
    must(fi_inject_atomic(a, &value, 1, to_b, 0, 1, FI_UINT64, FI_SUM));
  }
  memcpy(operands.begin(), &value, 8);
  must(post({.form = Form::message, .flags = FI_INJECT}));
  wipe(operands);
  must(post({.family = FI_FETCH_ATOMIC, .op = FI_ATOMIC_READ}));
  completed(a.tx, 1);
  completed(a.tx, 1);
  expect_empty(a.tx);
  memcpy(&value, results.begin(), 8);
  expect_eq(value, 5 + 5050 + 101);
}

TEST_P(Atomics, ABadOneFailsAndChangesNothing) {
  const auto readable_part = there.expose(in.first(8), 2, FI_REMOTE_READ);
  fill(operands, seed);
  const auto check = [&](const Call& call, int error, Where where = Where::current()) {
    must(post(call), where);
    failed(a.tx, 1, error, where);
    expect(untouched(in.first(room + 8)), where);
  };
  check({.offset = 4}, FI_EINVAL);
  check({.offset = room}, FI_EACCES);
  check({.key = 2}, FI_EACCES);
  check({.family = FI_FETCH_ATOMIC, .key = 2}, FI_EACCES);
  check({.key = 4}, FI_EKEYREJECTED);
  check({.family = FI_FETCH_ATOMIC, .op = FI_ATOMIC_READ, .key = 2}, 0);
  // The offset of its second element wraps round to zero.
  if (post({.count = 2, .offset = all_bits - 7}) != -FI_EINVAL) failed(a.tx, 1, FI_EACCES);
  expect(untouched(in.first(8)));
  // Elements succeed one by one, but none may pass the end.
  must(post({.count = 2, .offset = room - 8}));
  failed(a.tx, 1, FI_EACCES);
  expect(untouched(in.from(room).first(8)));
  expect_eq(post({.count = most_elements + 1}), -FI_EMSGSIZE);
  expect_eq(post({.form = Form::message, .flags = FI_FENCE}), -FI_EBADFLAGS);
  const fi_ioc two{operands.begin(), 2};
  fi_ioc one{results.begin(), 1};
  expect_eq(fi_fetch_atomicv(a, &two, nullptr, 1, &one, nullptr, 1, to_b, 0, 1, FI_UINT64, FI_SUM,
                             nullptr),
            -FI_EINVAL);
}

}  // namespace
}  // namespace headway::test
