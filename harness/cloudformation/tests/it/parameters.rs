use shakedown_cloudformation::Template;

fn breach(declaration: &str, value: &str) -> Option<String> {
    let text = format!("Parameters: {{P: {{{declaration}}}}}\nResources: {{Q: {{Type: AWS::SQS::Queue}}}}");
    Template::parse(&text, "t.yaml").unwrap().parameters["P"].breach(value)
}

#[test]
fn a_value_that_cloudformation_would_refuse_is_a_breach() {
    for (declaration, value, expected) in [
        ("Type: Number", "ten", "a number"),
        ("Type: Number", "nan", "a number"),
        ("Type: List<Number>", "1,two", "a number"),
        ("Type: Number, MinValue: 20", "19.5", "at least 20"),
        ("Type: Number, MaxValue: '20'", "21", "at most 20"),
        ("Type: String, MinLength: 3", "ab", "at least 3 characters long"),
        ("Type: String, MaxLength: 1", "ab", "at most 1 characters long"),
        ("Type: String, AllowedPattern: '[a-z]+'", "abc1", "a match of [a-z]+"),
        ("Type: String, AllowedPattern: 'a|b'", "ab", "a match of a|b"),
        ("Type: String, AllowedPattern: '(?!aws).*'", "awsome", "a match of (?!aws).*"),
        ("Type: String, AllowedValues: ['Yes', 'No']", "true", "one of Yes, No"),
        ("Type: 'List<AWS::EC2::Subnet::Id>'", "subnet-1,vpc-2", "an id that begins with `subnet-`"),
    ] {
        assert_eq!(breach(declaration, value).as_deref(), Some(expected), "{declaration}");
    }
}

#[test]
fn a_value_that_cloudformation_takes_is_none() {
    for (declaration, value) in [
        ("Type: String, AllowedValues: [Yes, No]", "true"),
        ("Type: Number, AllowedValues: [1, 2]", "2.0"),
        ("Type: Number, MinValue: 20, MaxValue: 20", "20"),
        ("Type: String, MaxLength: 2", "éé"),
        ("Type: CommaDelimitedList, AllowedValues: [a, b]", "a, b"),
        ("Type: CommaDelimitedList, AllowedPattern: '[a-z]+'", "a,b"),
        ("Type: String, AllowedPattern: '\\p{javaLowerCase}+'", "abc"),
        ("Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>'", "/aws/service/latest"),
    ] {
        assert_eq!(breach(declaration, value), None, "{declaration}");
    }
}
