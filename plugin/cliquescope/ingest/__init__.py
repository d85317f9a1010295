"""Turns files and frames into typed tables. It knows no store.

A table takes these steps, which `manifest` drives:

    specs     what to load, from a manifest or a call of the client
    sources   picks a reader, `delimited` or one of `formats`, which gives a `RawTable`
    shaping   derives columns and filters rows
    roles     makes a `NodeTable` or an `EdgeTable`, with its columns typed by `kinds`

The reader of a whole graph gives `graph_parts` instead of a raw table.
"""
