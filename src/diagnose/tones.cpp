#include "diagnose/tones.hpp"

#include "diagnose/lines.hpp"
#include "diagnose/word_index.hpp"
#include "util/text.hpp"

namespace gpuguard {
namespace {

struct ToneWord {
  std::string_view text;
  unsigned tone;
};

// Each of at least four bytes.
// clang-format off
constexpr ToneWord tone_words[] = {
    {"error", tone::failure}, {"fail", tone::failure}, {"fatal", tone::failure},
    {"abort", tone::failure}, {"assert", tone::failure}, {"exception", tone::failure},
    {"what()", tone::failure}, {"returned", tone::failure}, {"code=", tone::failure},
    {"bad_alloc", tone::failure}, {"to allocate", tone::failure}, {"status:", tone::failure},
    {" gpu", tone::gpu}, {"gpu ", tone::gpu}, {"gpu:", tone::gpu}, {"gpuassert", tone::gpu},
    {"gpuerr", tone::gpu}, {"gpumalloc", tone::gpu}, {"gpucheck", tone::gpu},
    {"cuda", tone::gpu}, {"device", tone::gpu}, {"cumem", tone::gpu},
    {"cuctx", tone::gpu}, {".cu:", tone::gpu}, {".cu(", tone::gpu}, {".cu ", tone::gpu},
    {"mallochost", tone::host}, {"hostalloc", tone::host}, {"allochost", tone::host},
    {"hostregister", tone::host}, {"pinned", tone::host}, {"host memory", tone::host},
    {"killed process", tone::host}, {"oom-kill", tone::host}, {"cgroup", tone::host},
    {"thread: [", tone::kernel}, {"in kernel", tone::kernel}, {"in-kernel", tone::kernel},
    {"in a kernel", tone::kernel}, {"in the kernel", tone::kernel},
    {"device-side", tone::kernel}, {"device heap", tone::kernel},
    {"mpirun", tone::launcher}, {"mpiexec", tone::launcher}, {"prterun", tone::launcher},
    {"orterun", tone::launcher}, {"srun:", tone::launcher}, {"slurmstepd", tone::launcher},
    {"warn", tone::harmless}, {"retrying", tone::harmless}, {"falling back", tone::harmless},
    {"skipping", tone::harmless}, {"ignoring", tone::harmless}, {"recovered", tone::harmless},
    {"note: ", tone::harmless}, {"hint: ", tone::harmless}, {"if you ", tone::harmless},
    {"testing ", tone::harmless}, {"checking ", tone::harmless}, {"simulat", tone::harmless},
    {"expect", tone::expected}, {" got ", tone::outcome}, {"actual", tone::outcome},
    {": error", tone::compiler}, {": warning", tone::compiler}, {": note", tone::compiler},
};
// clang-format on

// Whether `text` ends as a compiler's "file:12:3" or "file(12)" does.
bool ends_in_position(std::string_view text) {
  const bool is_bracketed = ends_with(text, ")");
  if (is_bracketed) text.remove_suffix(1);
  for (int numbers = is_bracketed ? 1 : 2; numbers > 0; --numbers) {
    const size_t size = text.size();
    while (!text.empty() && is_digit(text.back())) text.remove_suffix(1);
    if (text.size() == size || !ends_with(text, is_bracketed ? "(" : ":")) return false;
    text.remove_suffix(1);
  }
  return !is_bracketed || ends_with(text, ".cu") || ends_with(text, ".cuh") ||
         ends_with(text, ".h") || ends_with(text, "pp");
}

// Whether the word sets its tone where it stands, rather than being part of a name or a path.
bool sets_tone(const ToneWord& word, std::string_view line, size_t at) {
  const char before = at > 0 ? line[at - 1] : ' ';
  const size_t end = at + word.text.size();
  const char after = end < line.size() ? line[end] : ' ';
  if (word.tone == tone::compiler) return ends_in_position(line.substr(0, at));
  if (word.tone == tone::failure) return word.text != "error" || !is_name_part(after);
  if (word.tone == tone::gpu) {
    return word.text[0] == '.' || (before != '/' && before != '-' && before != '_' && after != '/');
  }
  if (word.tone == tone::harmless || word.tone == tone::expected) {
    if (word.text == "simulat") return starts_with(line.substr(end), "ed ") && before != '/';
    // Those that end in a blank open a remark, which may also follow an error on its line.
    if (word.text.back() == ' ') return at < 24 && !is_name_part(before);
    return !is_name_part(before) && before != '/' && after != '_';
  }
  return true;
}

}  // namespace

Tones tones_of(std::string_view line) {
  static const WordIndex<ToneWord, 3, 2> index(tone_words);
  Tones tones;
  index.search(line, [&](const ToneWord& word, size_t at) {
    if ((tones.found & word.tone) != 0 || !sets_tone(word, line, at)) return;
    tones.found |= word.tone;
    if (word.tone == tone::outcome) tones.outcome_at = at;
  });
  return tones;
}

}  // namespace gpuguard
