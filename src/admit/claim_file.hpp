// A claim as it stands in the ledger, where every release on the machine reads it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/claim.hpp"

namespace gpuguard {

// Stands for every device, in a later release's claim that does not say which it holds.
constexpr const char* any_device = "*";

std::string claim_text(const Claim& claim);

// Nothing if the file is damaged. A claim of a later format reads as one that is alone.
std::optional<Claim> parse_claim(std::string_view file_content);

}  // namespace gpuguard
