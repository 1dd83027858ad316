"""Where records go: TFRecord shards and the export formats."""
