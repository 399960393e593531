mod jinja;
mod template;
mod text;
mod yaml;
