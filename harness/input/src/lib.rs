//! Reads users' YAML and Jinja for shakedown, and says where they are wrong.
