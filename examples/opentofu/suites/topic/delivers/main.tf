terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "name" { type = string }
variable "tags" { type = map(string) }

provider "aws" {
  default_tags { tags = var.tags }
}

resource "aws_sns_topic" "news" {
  name = var.name
}

output "topic" { value = aws_sns_topic.news.arn }
