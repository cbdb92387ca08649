#include <gtest/gtest.h>

#include "admit/claim_file.hpp"
#include "model/job.hpp"
#include "util/error.hpp"
#include "util/fields.hpp"
#include "util/json.hpp"

namespace gpuguard {
namespace {

TEST(Record, AMissingOrMalformedFieldIsAnError) {
  const Record record = Record::parse(Record().set("zero", 0).set("word", "x").str());
  EXPECT_EQ(record.integer("zero"), 0);
  EXPECT_THROW(record.integer("absent"), Error);
  EXPECT_THROW(record.text("absent"), Error);
  EXPECT_THROW(record.integer("word"), Error);
  EXPECT_EQ(record.with_defaults("absent=3,zero=4").str(), "absent=3,word=x,zero=0");
}

TEST(Fields, AJobComesBackWhole) {
  Job job;
  job.name = "a, b=c";
  job.needs.budget = Budget{Size{25000, true}, false, true};
  job.needs.capabilities = {"sm_90", ""};
  job.placement.choices = {{1, 0}, {}};
  job.limits.seconds = 1.5;
  const Job read = from_record<Job>(Record::parse(to_record(job).str()));
  EXPECT_EQ(read.name, job.name);
  EXPECT_EQ(read.needs.budget.value_or(Budget()).str(), "pool 25%");
  EXPECT_EQ(read.needs.capabilities, job.needs.capabilities);
  EXPECT_EQ(read.placement.choices, job.placement.choices);
  EXPECT_EQ(read.limits.seconds, 1.5);
  EXPECT_FALSE(read.step);
  EXPECT_THROW(from_record<Job>(Record::parse("name=a")), Error);
}

TEST(Json, ReadsWhatCMakeDoes) {
  const Json json =
      parse_json("\xEF\xBB\xBF{\"a\": [1, \"x\\n\\u0041\\\"\", {}], // note\r\n\"b\": null}")
          .value_or(Json());
  ASSERT_EQ(json["a"].items.size(), 3U);
  EXPECT_EQ(json["a"].items[0].text, "1");
  EXPECT_EQ(json["a"].items[1].text, "x\nA\"");
  EXPECT_FALSE(json["b"]);
  EXPECT_FALSE(json["c"]["d"]);
  for (const char* bad : {"", "{", "[1,]", "{\"a\" 1}", "\"a", "1 2"})
    EXPECT_FALSE(parse_json(bad).has_value()) << bad;
  EXPECT_FALSE(parse_json(std::string(100000, '[')).has_value());
}

TEST(ClaimFile, AHolderThatWaitsComesBackWhole) {
  Claim claim;
  claim.parts = {{"GPU-a", 500, 0, 450}, {"GPU-b", 0, 3000, 0}};
  claim.has_started = claim.may_stop = true;
  claim.test = "fft";
  const Claim read = parse_claim(claim_text(claim)).value_or(Claim());
  EXPECT_EQ(claim_text(read), claim_text(claim));
  EXPECT_TRUE(read.holds_memory() && read.is_waiting());
  EXPECT_FALSE(parse_claim(claim_text(claim).substr(1)).has_value());
}

TEST(ClaimFile, OneOfALaterFormatHoldsItsDevicesWhole) {
  const Claim named = parse_claim(seal(Record::parse("format=2,devices=GPU-a"))).value_or(Claim());
  EXPECT_TRUE(named.alone && named.holds_memory() && named.part_on("GPU-a"));
  EXPECT_TRUE(parse_claim("format=7,cards=all\n").value_or(Claim()).part_on(any_device));
}

}  // namespace
}  // namespace gpuguard
