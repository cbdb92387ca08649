#include "diagnose/catalogue.hpp"

#include "diagnose/cuda_errors.hpp"

namespace gpuguard {
namespace {

void spell_out(Catalogue& all, const Phrase& phrase, Clue clue) {
  const bool is_number = phrase.form == Form::cuda_error || phrase.form == Form::cufft_error;
  (is_number ? all.numbers : all.texts).push_back({phrase, clue});
  if (phrase.form != Form::cuda_error) return;
  const CudaError& error = cuda_error(phrase.code);
  all.texts.push_back({{error.runtime_name, Form::name, phrase.with}, clue});
  if (!error.driver_name.empty())
    all.texts.push_back({{error.driver_name, Form::name, phrase.with}, clue});
  all.texts.push_back({{error.text, error.form, phrase.with}, clue});
}

Clue enter_phrases(Catalogue& all, Phrases phrases, Clue clue = Clue::unnamed) {
  if (clue == Clue::unnamed) clue = static_cast<Clue>(all.clue_count++);
  for (const Phrase& phrase : phrases) spell_out(all, phrase, clue);
  return clue;
}

Catalogue gather_tables() {
  Catalogue all;
  for (const Causes part :
       {toolchain_causes(), launch_causes(), driver_causes(), device_causes(), image_causes(),
        memory_causes(), transport_causes(), known_defects(), remarks()}) {
    for (const Cause& cause : part) {
      all.entries.push_back({&cause, enter_phrases(all, cause.phrases, cause.clue),
                             enter_phrases(all, cause.symptoms)});
    }
  }
  for (const Sign& sign : signs()) enter_phrases(all, sign.phrases, sign.clue);
  for (const KnownLibrary& library : libraries())
    all.library_marks.emplace_back(&library, enter_phrases(all, library.marks));
  for (const Phrase& lead : error_number_leads()) spell_out(all, lead, Clue::unnamed);
  return all;
}

}  // namespace

const Catalogue& catalogue() {
  static const Catalogue all = gather_tables();
  return all;
}

}  // namespace gpuguard
