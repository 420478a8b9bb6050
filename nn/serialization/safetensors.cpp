#include "nn/serialization/safetensors.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <variant>

#include "base/checksum.h"
#include "base/mapped_file.h"
#include "nn/serialization/mapped_weights.h"
#include "nn/serialization/pytorch_file.h"
#include "nn/serialization/stored_floats.h"
#include "tensor/profiling/scopes.h"

namespace impasto {
namespace {

using Json = nlohmann::json;

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 16'000'000;
constexpr const char* kMetadata = "__metadata__";
constexpr const char* kChecksumKey = "impasto_xxh3";

/// A floating-point type, which is converted to float32, or an integer dtype, which is copied.
using StoredType = std::variant<StoredFloat, DType>;

struct Record {
  std::string name;
  StoredType type;
  Shape shape;
  std::string_view bytes;
};

/// Returns a tensor that refers to the record's bytes in `file`, and unmaps their pages when it is destroyed.
Tensor view_record(const Record& record, const std::shared_ptr<const MappedFile>& file) {
  const auto release_pages = [file, size = record.bytes.size()](char* data) {
    const size_t offset = reinterpret_cast<uintptr_t>(data) % getpagesize();
    madvise(data - offset, offset + size, MADV_DONTNEED);
  };
  return Tensor::from_memory(std::shared_ptr<char>(const_cast<char*>(record.bytes.data()), release_pages), record.shape,
                             DType::f32, Device::cpu);
}

/// If `file` is not null, it contains the record, and the result may be a view of it.
Tensor decode_record(const Record& record, const std::shared_ptr<const MappedFile>& file) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(record.bytes.data()) % sizeof(float) == 0;
  if (file && record.type == StoredType(StoredFloat::f32) && is_aligned) return view_record(record, file);
  if (const auto* type = std::get_if<StoredFloat>(&record.type))
    return decode_floats(record.bytes, *type, record.shape);
  Tensor tensor = Tensor::empty(record.shape, std::get<DType>(record.type), Device::cpu);
  tensor.upload(record.bytes.data());
  return tensor;
}

const char* get_stored_type_name(const std::string& tensor_name, const Tensor& tensor) {
  if (tensor.dtype() == DType::f32) return "F32";
  if (tensor.dtype() == DType::i32) return "I32";
  if (tensor.dtype() == DType::u8) return "U8";
  fail("write_safetensors: {} is {}, expected fp32, int32 or uint8", tensor_name, to_string(tensor));
}

std::vector<Record> read_records(const Json& header, std::string_view data, bool include_integers) {
  std::map<std::string, StoredType> types{
      {"F16", StoredFloat::f16}, {"BF16", StoredFloat::bf16}, {"F32", StoredFloat::f32}, {"F64", StoredFloat::f64}};
  if (include_integers) types.insert({{"I32", DType::i32}, {"U8", DType::u8}});
  std::vector<Record> records;
  size_t total_bytes = 0;
  for (const auto& item : header.items()) {
    if (item.key() == kMetadata) continue;
    const Json& offsets = item.value().at("data_offsets");
    require(offsets.at(0).is_number_unsigned() && offsets.at(1).is_number_unsigned(),
            "the file is corrupt: {} has an invalid offset", item.key());
    const auto [begin, end] = offsets.get<std::pair<uint64_t, uint64_t>>();
    require(begin <= end, "the file is corrupt: the end offset of {} precedes its begin offset", item.key());
    require(end <= data.size(), "the file is truncated (incomplete download?): {} requires {} bytes of data, got {}",
            item.key(), end, data.size());
    total_bytes += end - begin;
    require(total_bytes <= data.size(), "the file is corrupt: its tensors overlap");

    const auto type = types.find(item.value().at("dtype"));
    if (type == types.end()) continue;
    const std::optional<Shape> shape = to_valid_shape(item.value().at("shape"));
    require(shape.has_value(), "the file is corrupt: {} has an invalid shape", item.key());
    const int element_size = std::visit([](auto stored_type) { return get_element_size(stored_type); }, type->second);
    require(static_cast<uint64_t>(shape->element_count()) * element_size == end - begin,
            "the file is corrupt: {} is {} {} but has {} bytes", item.key(), type->first, *shape, end - begin);
    records.push_back({item.key(), type->second, *shape, data.substr(begin, end - begin)});
  }
  return records;
}

std::string format_header(const Json& header) {
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.resize(round_up(std::ssize(text), kLengthBytes), ' ');  // Aligns the tensor data.
  return text;
}

std::string_view get_bytes(const Tensor& host) {
  return {static_cast<const char*>(host.data_ptr()), host.byte_count()};
}

/// Returns whether `value` has at most `depth` levels of nesting. Json::dump() recurses once for each.
bool is_flat(const Json& value, int depth = 3) {
  return !value.is_structured() || (depth > 0 && std::all_of(value.begin(), value.end(), [&](const Json& item) {
                                      return is_flat(item, depth - 1);
                                    }));
}

/// A tool that edits tensors may copy the metadata, with a checksum that is then outdated. The safetensors library
/// orders the header's fields differently, so the checksum applies only while the header is exactly as we format it.
void verify_checksum(const std::string& expected, const Json& header, std::string_view header_text,
                     std::string_view data) {
  const std::string actual = format_checksum(compute_checksum(data));
  if (actual == expected || !is_flat(header) || header_text != format_header(header)) return;
  fail(
      "the file is corrupt: the checksum of its tensors is {}, expected {}. If you modified it in place, save it again "
      "with the safetensors library, or remove the metadata key {}",
      actual, expected, kChecksumKey);
}

Weights parse_bytes(std::string_view bytes, const KeyFilter& filter,
                    const std::shared_ptr<const MappedFile>& file = {}) {
  require(!bytes.empty(), "the file is empty");
  require(!bytes.starts_with("version https://git-lfs"),
          "the file is a Git LFS pointer, not the weights: run `git lfs pull`");
  if (is_pytorch_file(bytes)) return {parse_pytorch_file(bytes, filter)};
  require(bytes.size() > kLengthBytes && bytes[kLengthBytes] == '{',
          "the file is neither a safetensors file nor a torch.save file");
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  require(length <= kMaxHeaderBytes, "the header size of {} bytes exceeds the limit of {}", length, kMaxHeaderBytes);
  require(length <= bytes.size() - kLengthBytes, "the file is truncated within its header (incomplete download?)");

  const std::string_view text = bytes.substr(kLengthBytes, length);
  // Each tensor's header entry opens three brackets. Counting them before parsing also bounds the parser's memory.
  const size_t bracket_count = std::ranges::count(text, '{') + std::ranges::count(text, '[');
  require(bracket_count / 3 <= kMaxStoredTensors, "the file exceeds the limit of {} tensors", kMaxStoredTensors);

  const Json header = Json::parse(text);
  Weights weights;
  if (header.contains(kMetadata) && !header.at(kMetadata).is_null()) header.at(kMetadata).get_to(weights.metadata);
  const bool is_model_file = weights.metadata.contains(kFormatVersionKey);
  const std::string_view data = bytes.substr(kLengthBytes + length);
  const std::vector<Record> records = read_records(header, data, is_model_file);
  if (const auto checksum = weights.metadata.extract(kChecksumKey))
    verify_checksum(checksum.mapped(), header, text, data);
  for (const Record& record : records) {
    const std::string name = remove_wrapper_names(record.name);
    if (filter && !filter(name)) continue;
    require(weights.tensors.emplace(name, decode_record(record, file)).second, "the file has two tensors named {}",
            name);
  }
  return weights;
}

/// Calls `read` and prefixes the message of any error that it throws with `origin`.
template <class Read>
Weights read_with_error_context(const std::string& origin, const Read& read) {
  const HostScope scope("read weights");
  try {
    return read();
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail("cannot read {}: {}", origin, error.what());
  } catch (const Json::exception& error) {
    fail("cannot read {}: the header is corrupt ({})", origin, error.what());
  }
}

}  // namespace

Weights parse_weights(std::string_view bytes, const std::string& origin) {
  return read_with_error_context(origin, [&] { return parse_bytes(bytes, {}); });
}

Weights read_weights(const fs::path& path, const KeyFilter& filter) {
  return read_with_error_context(path, [&] { return parse_bytes(MappedFile(path).contents(), filter); });
}

TensorMap map_weights(const fs::path& path, const KeyFilter& filter) {
  const auto read = [&] {
    const auto file = std::make_shared<const MappedFile>(path);
    return parse_bytes(file->contents(), filter, file);
  };
  return read_with_error_context(path, read).tensors;
}

void write_safetensors(const fs::path& path, const Weights& weights) {
  const HostScope scope("write weights");
  // Wider elements come first, so that every tensor is aligned for readers that map the file.
  std::vector<std::pair<std::string, Tensor>> tensors(weights.tensors.begin(), weights.tensors.end());
  std::ranges::stable_partition(tensors, [](const auto& named) { return named.second.dtype() != DType::u8; });
  Json header = Json::object();
  header[kMetadata] = weights.metadata;
  size_t offset = 0;
  Checksum checksum;
  for (auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", get_stored_type_name(name, tensor)},
                    {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())},
                    {"data_offsets", {offset, offset + tensor.byte_count()}}};
    offset += tensor.byte_count();
    tensor = tensor.to(Device::cpu);
    checksum.update(get_bytes(tensor));
  }
  header[kMetadata][kChecksumKey] = format_checksum(checksum.get_value());
  const std::string text = format_header(header);
  const uint64_t length = text.size();

  AtomicFileWriter file(path);
  file.write({reinterpret_cast<const char*>(&length), kLengthBytes});
  file.write(text);
  for (const auto& [name, tensor] : tensors) file.write(get_bytes(tensor));
  file.sync();
  file.commit();
}

}  // namespace impasto
