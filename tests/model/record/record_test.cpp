#include "runners/model/record/record.hpp"

#include <gmock/gmock.h>

#include "runners/model/protocol/catalogue.hpp"
#include "runners/model/protocol/protocol.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

auto refused_with(const std::string& words) {
  return testing::ThrowsMessage<InputError>(HasSubstr(words));
}

fs::path scratch_file() {
  return fs::path(testing::TempDir()) / fmt::format("trainbench-{}.json", getpid());
}

Record read_text(const std::string& text) {
  write_atomically(scratch_file(), text);
  auto record = read_record(scratch_file());
  fs::remove(scratch_file());
  return record;
}

std::string with_case(std::string_view fields) {
  return fmt::format(R"({{"format": 1, "environment": {{"device": "cpu"}},
                         "cases": [{{"id": "s/a=1", {}}}]}})",
                     fields);
}

TEST(Record, SurvivesWritingAndReading) {
  const auto record = read_record(TRAINBENCH_TESTS_DIR "/model/record/format-1.json");
  ASSERT_EQ(record.cases.size(), 1);
  EXPECT_EQ(record.cases[0].work->host_reads, 558);
  EXPECT_EQ(record.cases[0].checksum, checksum_of(record.cases[0].launches));
  // The upgrade lets a lone value stand for one launch, and changes nothing else here.
  auto upgraded = read_file(TRAINBENCH_TESTS_DIR "/model/record/format-1.json");
  upgraded.insert(upgraded.find(R"("first_step_seconds")"),
                  "\"setups\": [0.049571014999999996],\n   ");
  EXPECT_EQ(record_text(record), upgraded);
}

TEST(Record, AByteOrderMarkCarriageReturnsAndUnknownFieldsChangeNothing) {
  const auto clean = record_text(read_text(with_case(R"("status": "ok")")));
  EXPECT_EQ(record_text(
                read_text("\xEF\xBB\xBF" + with_case("\r\n\"status\": \"ok\",\r\n\"later\": [1]"))),
            clean);
}

TEST(Record, DamageIsNamedWithItsPlace) {
  const auto reading = [](const std::string& text) { return [=] { read_text(text); }; };
  EXPECT_THAT(reading(""), refused_with("empty"));
  EXPECT_THAT(reading("{\n\"format\": 1,\n"), refused_with("cut short at line 3"));
  EXPECT_THAT(reading("{\n<<<<<<< HEAD\n}"), refused_with("line 2 is not JSON"));
  EXPECT_THAT(reading("[]"), refused_with("must be an object"));
  EXPECT_THAT(reading(R"({"format": 2})"), refused_with("has format 2"));
  EXPECT_THAT(reading(std::string(65, '[')), refused_with("64 deep"));
  EXPECT_THAT(reading(with_case(R"("status": "fine")")),
              refused_with("cases[0].status must be one of"));
  EXPECT_THAT(reading(with_case(R"("status": "ok", "launches": [[1, "2"]])")),
              refused_with("cases[0].launches[0][1]"));
  EXPECT_THAT(reading(with_case(R"("status": "ok", "launches": [[0]])")), refused_with("above 0"));
}

TEST(Record, AFileOverTheLimitIsRefusedUnread) {
  write_atomically(scratch_file(), "");
  fs::resize_file(scratch_file(), max_file_bytes + 1);
  EXPECT_THAT([] { read_record(scratch_file()); }, refused_with("512 MiB"));
  fs::remove(scratch_file());
}

TEST(Protocol, AReplyMustHoldWhatWasAskedFor) {
  EXPECT_THAT([] { decode_reply(R"({"status": "ok"})", Op::sample); },
              refused_with("needs a sample"));
  EXPECT_EQ(decode_reply(R"({"status": "skipped"})", Op::sample).status, Status::skipped);
  Reply escaping;
  escaping.handshake.emplace().suites = {{.name = "../up"}};
  EXPECT_THAT([&] { decode_reply(encode(escaping), Op::open); }, refused_with("../up"));
}

TEST(Units, DurationsAndPercentagesNeedTheirUnits) {
  EXPECT_EQ(parse_duration("1h 30m", "x").count(), 5400);
  EXPECT_EQ(parse_duration("0.5s", "x").count(), 0.5);
  EXPECT_EQ(parse_percentage("7.5 %", "x"), 0.075);
  EXPECT_EQ(parse_percentage("0", "x"), 0);
  for (const auto* bad : {"", "10", "-1s", "0s", "infs", "5 days"})
    EXPECT_THROW(parse_duration(bad, "x"), InputError) << bad;
  for (const auto* bad : {"", "0.05", "-5%", "nan%", "7,5%"})
    EXPECT_THROW(parse_percentage(bad, "x"), InputError) << bad;
}

TEST(Units, AShellWordStaysText) {
  EXPECT_EQ(shell_word("conv=a/b"), "conv=a/b");
  EXPECT_EQ(shell_word("it's $(x)"), R"('it'\''s $(x)')");
}

const SuiteSpec suite{
    .name = "s",
    .axes = {{.name = "impl", .choices = {"a", "b"}}, {.name = "n"}},
    .scales = {{"quick", {.values = {{"n", {"2", "16"}}}, .omit = {{{"impl", "b"}, {"n", "2"}}}}}},
    .contrasts = {{.subject = {{"impl", "b"}}, .reference = {{"impl", "a"}}}, {.sweep = "n"}}};

std::vector<std::string> ids(const AxisValues& chosen) {
  std::vector<std::string> all;
  for (const auto& key : expand(suite, "quick", chosen)) all.push_back(case_id(suite, key.axes));
  return all;
}

TEST(Catalogue, NamingAnAxisReplacesItsValuesAndBringsOmittedCasesBack) {
  EXPECT_THAT(ids({}), testing::ElementsAre("s/impl=a/n=2", "s/impl=a/n=16", "s/impl=b/n=16"));
  EXPECT_THAT(ids(parse_axes({"n=02, 2"})), testing::ElementsAre("s/impl=a/n=2", "s/impl=b/n=2"));
}

TEST(Catalogue, ContrastsPairOnlyCasesThatAreThere) {
  std::vector<std::string> pairs;
  for (const auto& contrast : contrasts_among(suite, expand(suite, "quick"))) {
    pairs.push_back(contrast.subject + " " + contrast.reference);
  }
  EXPECT_THAT(pairs,
              testing::ElementsAre("s/impl=b/n=16 s/impl=a/n=16", "s/impl=a/n=16 s/impl=a/n=2"));
}

TEST(Catalogue, TooManyCasesAreRefused) {
  AxisValues many;
  for (int n = 1; n <= 5001; ++n) many["n"].push_back(std::to_string(n));
  EXPECT_THAT([&] { ids(many); }, refused_with("at most 10000"));
}

}  // namespace
}  // namespace trainbench
