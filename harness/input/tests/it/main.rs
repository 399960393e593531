mod jinja;
mod text;
mod yaml;
