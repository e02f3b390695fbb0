"""The `ctrlopt` command. Each command imports the numerical libraries only when it runs."""
