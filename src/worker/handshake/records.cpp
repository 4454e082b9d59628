#include "worker/handshake/records.hpp"

#include "base/failure.hpp"
#include "base/log.hpp"

namespace headway::worker {

void check_header(const RecordHeader& header) {
  if (header.magic != RecordHeader::our_magic) {
    throw Error(Errc::protocol_violation, "the other side does not speak Headway's protocol");
  }
  if (header.newest < oldest_version || header.oldest > newest_version) {
    throw base::failure(Errc::version_mismatch,
                        "no wire version in common: this side speaks versions {} to {}, and the "
                        "other side {} to {}",
                        oldest_version, newest_version, header.oldest, header.newest);
  }
  if (header.size > RecordHeader::largest_body) {
    throw Error(Errc::protocol_violation, "a handshake record is longer than any may be");
  }
}

std::vector<std::byte> FieldWriter::finish(RecordType type) && {
  const std::size_t size = bytes_.size() - sizeof(RecordHeader);
  if (size > RecordHeader::largest_body) {
    throw Error(std::make_error_code(std::errc::message_size), "a handshake record is too long");
  }
  base::store(bytes_.data(), RecordHeader{.type = type, .size = static_cast<std::uint16_t>(size)});
  return std::move(bytes_);
}

FieldReader::FieldReader(const Record& record, RecordType expected)
    : rest_(base::Bytes(record.bytes).subspan(sizeof(RecordHeader))) {
  if (record.header().type == expected) return;
  if (record.header().type != RecordType::refusal) {
    throw Error(Errc::protocol_violation, "a handshake record is out of place");
  }
  Refusal refusal;
  read(refusal);
  throw refusal.to_error();
}

void FieldReader::require(std::size_t bytes) const {
  if (bytes > rest_.size())
    throw Error(Errc::protocol_violation, "a handshake record is cut short");
}

Refusal Refusal::from(const Error& error) {
  Refusal refusal{.text = std::string(error.what()).substr(0, 1024)};
  if (error.code() == Errc::version_mismatch) refusal.reason = Reason::version;
  if (error.code() == Errc::access_denied) refusal.reason = Reason::access;
  if (error.code() == Errc::no_transport) refusal.reason = Reason::transport;
  return refusal;
}

Error Refusal::to_error() const {
  std::error_code code = std::make_error_code(std::errc::connection_refused);
  if (reason == Reason::version) code = Errc::version_mismatch;
  if (reason == Reason::access) code = Errc::access_denied;
  if (reason == Reason::transport) code = Errc::no_transport;
  return base::failure(code, "the other side refused: {}", base::printable(text));
}

}  // namespace headway::worker
