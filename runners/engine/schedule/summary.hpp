// Computes the statistics that a record shows. Confidence intervals here are two-sided, at 95%.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline engine {

// Sets the typical step time, its confidence interval and the checksum from the case's launches.
void summarise(Measurement& result, const Environment& environment);

// Sets the ratio and its confidence interval, unless a side did not end as `ok`.
void estimate_contrast(Contrast& contrast, const CaseResult& subject, const CaseResult& reference,
                       const Environment& environment);

}  // namespace trainbench::inline engine
