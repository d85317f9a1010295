"""Turns what each detector finds into the audit's `Suspicion`s."""
