mod excuses;
mod manual;
mod patterns;
