#include "harness/output/junit.hpp"

#include <sstream>

#include <pugixml.hpp>

#include "harness/output/text/check_text.hpp"
#include "harness/output/text/script_text.hpp"

namespace lockstep {
namespace {

void set_attribute(pugi::xml_node node, const char* name, const std::string& value) {
  node.append_attribute(name) = printable(value).c_str();
}

pugi::xml_node add_test_case(pugi::xml_node suite, const std::string& target,
                             const std::string& name) {
  pugi::xml_node test = suite.append_child("testcase");
  set_attribute(test, "classname", target);
  set_attribute(test, "name", name);
  return test;
}

void add_property_case(pugi::xml_node suite, const TargetResult& result, Property property,
                       const Tally& tally, bool strict) {
  std::vector<std::string> failures;
  std::vector<std::string> remarks{counted(tally.cases, "case") + ", " +
                                   with_commas(tally.skipped) + " skipped"};
  std::string message;
  for (const Finding& finding : result.report.findings) {
    if (!finding.severity_of(property)) continue;
    (fails(finding, strict) ? failures : remarks).push_back(format_finding(result, finding));
    if (fails(finding, strict) && message.empty()) message = finding.symptom.message;
  }
  if (tally.cases + tally.skipped == 0 && failures.empty()) return;

  pugi::xml_node test = add_test_case(suite, result.target, name_of(property));
  if (!failures.empty()) {
    pugi::xml_node failure = test.append_child("failure");
    set_attribute(failure, "message", message);
    failure.text() = printable(joined(failures, "\n\n")).c_str();
  } else if (tally.cases == 0 || !result.incomplete_reason.empty()) {
    set_attribute(test.append_child("skipped"), "message",
                  tally.cases == 0 ? "no case could check it" : result.incomplete_reason);
  }
  test.append_child("system-out").text() = printable(joined(remarks, "\n\n")).c_str();
}

void add_totals(pugi::xml_node node) {
  const auto count = [&](const char* query) {
    return std::to_string(node.select_nodes(query).size());
  };
  set_attribute(node, "tests", count(".//testcase"));
  set_attribute(node, "failures", count(".//failure"));
  set_attribute(node, "errors", count(".//error"));
  set_attribute(node, "skipped", count(".//skipped"));
}

class JUnitFile {
 public:
  JUnitFile() { set_attribute(suites_, "name", "lockstep"); }

  pugi::xml_node add_suite(const std::string& name, double seconds) {
    const pugi::xml_node suite = suites_.append_child("testsuite");
    set_attribute(suite, "name", name);
    set_attribute(suite, "time", std::to_string(seconds));
    return suite;
  }

  std::string finish() {
    for (const pugi::xml_node suite : suites_.children()) add_totals(suite);
    add_totals(suites_);
    std::ostringstream text;
    document_.save(text, "  ");
    return text.str();
  }

 private:
  pugi::xml_document document_;
  pugi::xml_node suites_ = document_.append_child("testsuites");
};

}  // namespace

std::string format_junit(const std::vector<TargetResult>& results, bool strict) {
  JUnitFile file;
  for (const TargetResult& result : results) {
    pugi::xml_node suite = file.add_suite(result.target, result.report.seconds);
    if (result.gpus.simulated) {
      const pugi::xml_node label = suite.append_child("properties").append_child("property");
      set_attribute(label, "name", "simulated");
      set_attribute(label, "value", "true");
    }
    for (const Property property : every<Property>()) {
      const auto tally = result.report.properties.find(property);
      add_property_case(suite, result, property,
                        tally == result.report.properties.end() ? Tally{} : tally->second, strict);
    }
    if (const std::string gaps = result.describe_gaps(); !gaps.empty()) {
      const bool allowed = result.incomplete_reason.empty() && result.skips_allowed;
      set_attribute(
          add_test_case(suite, result.target, "ran").append_child(allowed ? "skipped" : "error"),
          "message", gaps);
    }
    if (strict && !result.stale_known_findings.empty()) {
      set_attribute(add_test_case(suite, result.target, "known-findings").append_child("failure"),
                    "message", "no longer occurs: " + joined(result.stale_known_findings, "; "));
    }
  }
  return file.finish();
}

std::string format_junit(const ScriptResult& result, bool allow_skips) {
  JUnitFile file;
  const pugi::xml_node suite = file.add_suite(result.script, result.seconds);
  for (const script::Check& check : result.verdict.checks) {
    pugi::xml_node test = add_test_case(suite, result.script, check.name);
    std::vector<std::string> remarks{check.detail};
    for (const script::Mistake& mistake : check.mistakes) {
      const std::string text = format_mistake(result.script, mistake);
      if (!mistake.symptom.is_violation()) {
        remarks.push_back(text);
        continue;
      }
      const pugi::xml_node failure = test.append_child("failure");
      set_attribute(failure, "message", mistake.symptom.message);
      failure.text() = text.c_str();
    }
    if (check.outcome == script::Check::Outcome::not_judged)
      set_attribute(test.append_child("skipped"), "message", check.detail);
    test.append_child("system-out").text() = printable(joined(remarks, "\n\n")).c_str();
  }
  if (const std::string shortfall = result.shortfall(); !shortfall.empty()) {
    const char* kind = result.exit_code(allow_skips) == exit_ok ? "skipped" : "error";
    set_attribute(add_test_case(suite, result.script, "ran").append_child(kind), "message",
                  shortfall);
  }
  return file.finish();
}

}  // namespace lockstep
