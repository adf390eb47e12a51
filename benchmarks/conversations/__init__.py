"""Model-written conversations, scored by code on the plan that results and on the gate."""
