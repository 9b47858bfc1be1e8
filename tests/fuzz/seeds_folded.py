def write_seeds(directory):
    (directory / "plain").write_text("app;main;f_[j];g_[i];read_[k] 12\napp;[truncated];a b 1\n")
    (directory / "saved").write_bytes("\ufeff# note\r\n\r\na;é\t1.5e2\r\nb -0.25".encode())
