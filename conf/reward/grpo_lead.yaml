_target_: training.rewards.grpo_lead.Lead
title: GRPO-LEAD
