// Turns a struct into a Record and back. The struct names its fields once:
//
//   template <class Visit> void fields(Visit&& visit) { visit("ranks", ranks); ... }
//
// A field is text, a number, an enum, such a struct, or a vector or optional of those.
#pragma once

#include <type_traits>

#include "util/record.hpp"
#include "util/text.hpp"

namespace gpuguard {

template <class Value>
Record to_record(const Value& value);
// Throws an Error if a field is missing.
template <class Value>
Value from_record(const Record& record);

namespace fields_detail {

template <class Value>
constexpr bool is_sequence = false;
template <class Item>
constexpr bool is_sequence<std::vector<Item>> = true;
template <class Value>
constexpr bool is_optional = false;
template <class Item>
constexpr bool is_optional<std::optional<Item>> = true;
template <class Value>
constexpr bool is_struct = std::is_class_v<Value> && !std::is_same_v<Value, std::string> &&
                           !is_sequence<Value> && !is_optional<Value>;

inline std::string key_of(std::string parent, const char* name) {
  if (!parent.empty()) parent += '.';
  parent += name;
  return parent;
}

template <class Value>
void store(Record& record, const std::string& key, const Value& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    record.set(key, value);
  } else if constexpr (std::is_floating_point_v<Value>) {
    record.set_seconds(key, value);
  } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    record.set(key, static_cast<std::int64_t>(value));
  } else if constexpr (is_sequence<Value>) {
    record.set(key, static_cast<std::int64_t>(value.size()));
    for (size_t i = 0; i < value.size(); ++i)
      store(record, key + "." + std::to_string(i), value[i]);
  } else if constexpr (is_optional<Value>) {
    record.set(key, value.has_value());
    if (value) store(record, key + ".0", *value);
  } else {
    const_cast<Value&>(value).fields(
        [&](const char* name, const auto& field) { store(record, key_of(key, name), field); });
  }
}

template <class Value>
void load(const Record& record, const std::string& key, Value& value, bool is_sparse = false) {
  if constexpr (!is_struct<Value>) {
    if (is_sparse && !record.has(key)) return;
  }
  if constexpr (std::is_same_v<Value, std::string>) {
    value = record.text(key);
  } else if constexpr (std::is_floating_point_v<Value>) {
    value = record.seconds(key);
  } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    value = static_cast<Value>(record.integer(key));
  } else if constexpr (is_sequence<Value>) {
    value.clear();
    for (std::int64_t i = 0; i < record.integer(key); ++i)
      load(record, key + "." + std::to_string(i), value.emplace_back());
  } else if constexpr (is_optional<Value>) {
    if (record.flag(key)) load(record, key + ".0", value.emplace(typename Value::value_type{}));
  } else {
    value.fields(
        [&](const char* name, auto& field) { load(record, key_of(key, name), field, is_sparse); });
  }
}

}  // namespace fields_detail

template <class Value>
Record to_record(const Value& value) {
  Record record;
  fields_detail::store(record, "", value);
  return record;
}

template <class Value>
Value from_record(const Record& record) {
  Value value;
  fields_detail::load(record, "", value);
  return value;
}

// For a format that leaves out the fields that are zero or empty, or that has gained some.
template <class Value>
Value from_sparse_record(const Record& record) {
  Value value{};
  fields_detail::load(record, "", value, true);
  return value;
}

}  // namespace gpuguard
