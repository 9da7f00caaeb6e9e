#include "collectives/support/files.hpp"

#include "collectives/tests/scratch_folder.hpp"
#include "trainers/files/checkpoint.hpp"
#include "trainers/files/job_file.hpp"
#include "trainers/files/safetensors.hpp"
#include "trainers/tests/training.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const std::size_t at = text.find(from);
  EXPECT_NE(at, std::string::npos) << from;
  return at == std::string::npos ? text : text.replace(at, from.size(), to);
}

class JobFile : public testing::Test {
 protected:
  std::string job_refusal(const std::string& from, const std::string& to) {
    folder.write("t", tensors);
    return refusal([&] { read_job(folder.write("job.json", replaced(job, from, to))); });
  }

  std::string tensor_refusal(const std::string& bytes) {
    folder.write("t", bytes);
    return refusal([&] { read_job(folder.write("job.json", job)); });
  }

  ScratchFolder folder;
  std::string job =
      R"({"tensors": "t", "batches": [[0, 1], [97]], "optimizer": {"kind": "sgd", "lr": 0.1},
      "model": {"kind": "mlp", "widths": [6, 3], "loss": "cross_entropy"}})";
  std::string tensors = read_file(reference_data + "logistic-ragged/inputs.safetensors", 1 << 20);
};

TEST_F(JobFile, NamesTheFieldAtFault) {
  EXPECT_EQ(job_refusal("sgd", "sgd"), "nothing was refused");
  EXPECT_THAT(job_refusal("[97]", "[98]"),
              HasSubstr("batches[1][0]: expected a whole number from 0 to 97"));
  EXPECT_THAT(job_refusal("[97]", "[]"), HasSubstr("batches[1]: has no rows"));
  EXPECT_THAT(job_refusal("0.1", "-1"), HasSubstr("optimizer.lr"));
  EXPECT_THAT(job_refusal("0.1", "null"), HasSubstr("optimizer.lr"));
  EXPECT_THAT(job_refusal("\"lr\"", "\"momentun\""), HasSubstr("did you mean 'momentum'"));
  EXPECT_THAT(job_refusal("sgd", "adamv"), HasSubstr("optimizer.kind: unknown optimizer"));
  EXPECT_THAT(job_refusal("[6, 3]", "[6]"), HasSubstr("model.widths"));
  EXPECT_THAT(job_refusal("[6, 3]", "[30000, 30000]"), HasSubstr("the limit is"));
  EXPECT_THAT(job_refusal("[6, 3]", "[7, 3]"),
              HasSubstr("'layers.0.weight': has shape [3, 6], but the job needs [3, 7]"));
  EXPECT_THAT(job_refusal("cross_entropy", "mse"), HasSubstr("tensor 'y'"));
  EXPECT_THAT(job_refusal("\"t\"", "\"u\""), HasSubstr("tensors: there is no file"));
}

TEST_F(JobFile, NamesTheTensorAtFault) {
  EXPECT_THAT(tensor_refusal(""), HasSubstr("not a safetensors file"));
  EXPECT_THAT(tensor_refusal(std::string(8, '\xff')), HasSubstr("not a safetensors file"));
  EXPECT_THAT(tensor_refusal(tensors.substr(0, tensors.size() - 1)),
              HasSubstr("'x': its data_offsets end at"));
  EXPECT_THAT(tensor_refusal(replaced(tensors, "[98,6]", "[99,6]")),
              HasSubstr("'x': shape [99, 6]"));
  EXPECT_THAT(tensor_refusal(replaced(tensors, "[784,808]", "[780,804]")), HasSubstr("overlap"));
  EXPECT_THAT(tensor_refusal(replaced(tensors, "I64", "I65")), HasSubstr("y.dtype"));
  EXPECT_THAT(tensor_refusal(replaced(tensors, "0.bias", "1.bias")),
              HasSubstr("'layers.0.bias': is missing"));
  std::string changed = tensors;
  changed[tensors.size() - 5656] = 3;  // The first label.
  EXPECT_THAT(tensor_refusal(changed), HasSubstr("'y': element 0 is 3"));
  changed = tensors;
  changed.replace(changed.size() - 2, 2, "\xf8\x7f");
  EXPECT_THAT(tensor_refusal(changed), HasSubstr("'x': element 587 is nan"));
}

class Checkpoints : public testing::Test {
 protected:
  static constexpr std::size_t resume_step = 9;

  std::vector<double> final_weights(const Checkpoint& checkpoint, Strategy strategy,
                                    int world) const {
    return whole(train_on_ring(job, {strategy}, world, checkpoint.state), last - resume_step,
                 &StepReport::weights);
  }

  Job job = read_job(reference_data + "adamw-clip-warmup");
  std::size_t last = job.batches.size() - 1;
  Reports unbroken = train_on_ring(job, {Strategy::fsdp}, 3);
  std::vector<double> wanted = whole(unbroken, last, &StepReport::weights);
};

TEST_F(Checkpoints, ResumeToTheSameBitsAndAtAnotherWorldToTheSameValues) {
  const ScratchFolder folder;
  const TrainingState state{resume_step, whole(unbroken, resume_step - 1, &StepReport::weights),
                            whole(unbroken, resume_step - 1, &StepReport::first_moment),
                            whole(unbroken, resume_step - 1, &StepReport::second_moment),
                            unbroken[0][resume_step - 1].updates};
  write_checkpoint(folder / "c", job, 3, {state, std::vector<double>(resume_step)});
  const Checkpoint checkpoint = read_checkpoint(folder / "c", job, 3);
  EXPECT_EQ(final_weights(checkpoint, Strategy::fsdp, 3), wanted);
  EXPECT_LT(largest_difference(final_weights(checkpoint, Strategy::zero1, 5), wanted), 1e-12);

  job.optimizer.lr *= 2;
  EXPECT_THAT(refusal([&] { read_checkpoint(folder / "c", job, 3); }), HasSubstr("another job"));
}

TEST_F(Checkpoints, OfFormatOneStillOpen) {
  const Checkpoint checkpoint =
      read_checkpoint(reference_data + "checkpoint-1.safetensors", job, 2);
  ASSERT_EQ(checkpoint.state.step, resume_step);
  EXPECT_NEAR(checkpoint.losses[0], 0.5532058396667369, 1e-14);
  EXPECT_LT(largest_difference(final_weights(checkpoint, Strategy::ddp, 2), wanted), 1e-12);
}

}  // namespace
}  // namespace lockstep
