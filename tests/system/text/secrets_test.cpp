#include "runners/system/text/secrets.hpp"

#include <gtest/gtest.h>

namespace trainbench {
namespace {

TEST(Redactor, HidesAValueBesideATellingName) {
  for (const std::string text :
       {"--db-password SECRET", "aws_secret_access_key = wJ/SECRET/K7MDENG", "password: SECRET\n",
        "Authorization: Basic SECRET12==", "hf_token=b'SECRETSECRET'",
        R"({\"token\": \"SECRETSECRET\"})", "https://a.example/b?sv=1&sig=SECRET%2Fab&se=2",
        "['--api-key', 'SECRETSECRET']", "db://me:SECRET@host", "got hf_SECRETSECRETSECRET00.",
        "MY_SERVICE_KEY=0123SECRET456789"}) {
    EXPECT_EQ(redacted(text).find("SECRET"), std::string::npos) << text;
  }
}

TEST(Redactor, LeavesAModelsSettingsAndOrdinaryCodeAlone) {
  for (const std::string text :
       {"--tokenizer gpt2-medium --max-tokens 100000000 --pad-token <|endoftext|>",
        "--trigger-token sks_person --signature serving_default", "TOKENIZERS_PARALLELISM=false",
        "RUN_KEY=resnet50 S3_KEY=runs/2027/model.pt", "token = tokens_v2.pop",
        "Unexpected token: 'attention'", R"(--hf-token "${HF_TOKEN:?}")",
        "hf_hub_download_with_retries", "git@example.invalid:me/model"}) {
    EXPECT_EQ(redacted(text), text);
  }
}

}  // namespace
}  // namespace trainbench
