"""What `lzofs.dataset` needs pyarrow for."""
