"""The query language: parse, bind, plan, run."""
